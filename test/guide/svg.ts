const CELL = { width: 8.4, height: 19 };
const MARGIN = 16;
const PLAIN = { colour: "#d4d4d4", background: undefined, bold: false, inverse: false };
const BACKGROUND = "#18181e";

/** Applies the codes of one escape sequence. pi's theme uses only 24-bit colours. */
function restyle(before, codes) {
  let style = { ...before };
  while (codes.length > 0) {
    const code = codes.shift();
    if (code === 0) style = { ...PLAIN };
    else if (code === 1 || code === 22) style.bold = code === 1;
    else if (code === 7 || code === 27) style.inverse = code === 7;
    else if (code === 39) style.colour = PLAIN.colour;
    else if (code === 49) style.background = undefined;
    else if (code === 38 || code === 48) {
      const [kind, ...rgb] = codes.splice(0, 4);
      if (kind !== 2) throw new Error("The screen has a colour that is not 24-bit.");
      style[code === 38 ? "colour" : "background"] = `rgb(${rgb})`;
    }
  }
  return style;
}

/** Splits what `tmux capture-pane -e -N` printed into rows of styled runs. A style lasts across the end of a row. */
export function rowsOf(capture) {
  let style = PLAIN;
  return capture.split("\n").map((line) => {
    const runs = [];
    let column = 0;
    // biome-ignore lint/suspicious/noControlCharactersInRegex: escape sequences are what is being read
    for (const [, codes, text] of line.matchAll(/\x1b\[([\d;]*)m|([^\x1b]+)/g)) {
      if (text === undefined) style = restyle(style, codes.split(";").map(Number));
      else {
        runs.push({ ...style, text, column });
        column += [...text].length;
      }
    }
    return runs;
  });
}

const pixels = (value) => Number(value.toFixed(1));
const escapeXml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const left = (column) => pixels(MARGIN + column * CELL.width);
const widthOf = (text) => pixels([...text].length * CELL.width);

function drawRun({ text, column, colour, background, bold, inverse }, row) {
  const top = MARGIN + row * CELL.height;
  const [ink, paper] = inverse ? [background ?? BACKGROUND, colour] : [colour, background];
  const shapes = [];
  if (paper) {
    const box = `x="${left(column)}" y="${top}" width="${widthOf(text)}" height="${CELL.height}"`;
    shapes.push(`<rect ${box} fill="${paper}" shape-rendering="crispEdges"/>`);
  }
  const words = text.trim();
  if (words) {
    // A stated length keeps the columns in line whichever monospace font the reader has.
    const place = `x="${left(column + text.indexOf(words))}" y="${top + 14}" textLength="${widthOf(words)}"`;
    shapes.push(`<text ${place} fill="${ink}"${bold ? ' font-weight="bold"' : ""}>${escapeXml(words)}</text>`);
  }
  return shapes;
}

export function drawSvg(rows, columns) {
  const size = `width="${left(columns) + MARGIN}" height="${rows.length * CELL.height + 2 * MARGIN}"`;
  const font = `font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font} xml:space="preserve">`,
    "<title>pi-deputy in pi's terminal UI</title>",
    `<rect width="100%" height="100%" rx="8" fill="${BACKGROUND}"/>`,
    ...rows.flatMap((runs, row) => runs.flatMap((run) => drawRun(run, row))),
    "</svg>\n",
  ].join("\n");
}
