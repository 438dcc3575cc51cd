import { crc32, deflateSync } from "node:zlib";

function chunk(type, data) {
  const body = Buffer.concat([Buffer.from(type), data]);
  const framed = Buffer.alloc(body.length + 8);
  framed.writeUInt32BE(data.length);
  body.copy(framed, 4);
  framed.writeUInt32BE(crc32(body), body.length + 4);
  return framed;
}

/** A real PNG of 64 by 64 pixels, all of one shade of grey. */
export function png(shade) {
  const header = Buffer.from([0, 0, 0, 64, 0, 0, 0, 64, 8, 0, 0, 0, 0]);
  const row = [0, ...Array(64).fill(shade)];
  const pixels = deflateSync(Buffer.from(Array(64).fill(row).flat()));
  const signature = Buffer.from("\x89PNG\r\n\x1a\n", "latin1");
  return Buffer.concat([signature, chunk("IHDR", header), chunk("IDAT", pixels), chunk("IEND", Buffer.alloc(0))]);
}

/** The image as pi holds it in a message. */
export const pngBlock = (shade) => ({ type: "image", mimeType: "image/png", data: png(shade).toString("base64") });

const SHADES = new Map(Array.from({ length: 256 }, (_, shade) => [pngBlock(shade).data, shade]));

/** The shades of the images in a request's body, in order. An image that was changed on its way is undefined. */
export function shadesIn(body) {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return (text.match(/iVBORw0KGgo[\w+/=]+/g) ?? []).map((data) => SHADES.get(data));
}
