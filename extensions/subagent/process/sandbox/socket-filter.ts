/*
 * A read-only mount does not stop a connection to a Unix socket, and no mount can hide one that is made later. So the
 * kernel is given a seccomp filter, a small program that it runs on each system call, which refuses to make the socket.
 */

interface SystemCalls {
  /** How the kernel names this processor's calling convention. */
  convention: number;
  socket: number;
  socketpair: number;
  /** `add_key`, `request_key` and `keyctl`, which reach the user's secrets in the kernel. */
  keyring: number[];
}

const SYSTEM_CALLS: Partial<Record<NodeJS.Architecture, SystemCalls>> = {
  x64: { convention: 0xc000003e, socket: 41, socketpair: 53, keyring: [248, 249, 250] },
  arm64: { convention: 0xc00000b7, socket: 198, socketpair: 199, keyring: [217, 218, 219] },
};
/** io_uring can make a socket without calling `socket`. */
const IO_URING_SETUP = 425;
/** From here on, x64 numbers the same calls again for programs with 32-bit pointers. */
const FIRST_X32_CALL = 0x40000000;
const FAMILIES = { inet: 2, inet6: 10, netlink: 16 };
/** A pair of these is joined for good. A pair of datagram sockets could be pointed at any other socket. */
const PAIR_TYPES = { stream: 1, seqpacket: 5 };
const TYPE_WITHOUT_FLAGS = 0xf;
const FIELDS = { call: 0, convention: 4, firstArgument: 16, secondArgument: 24 };

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, value: number];

const ALLOW: Instruction = [0x06, 0, 0, 0x7fff0000];
const NOT_PERMITTED: Instruction = [0x06, 0, 0, 0x00050001];
const load = (field: number): Instruction => [0x20, 0, 0, field];
const keepBits = (bits: number): Instruction => [0x54, 0, 0, bits];
const ifEqual = (value: number, ...then: Instruction[]): Instruction[] => [[0x15, 0, then.length, value], ...then];
const ifAtLeast = (value: number, then: Instruction): Instruction[] => [[0x35, 0, 1, value], then];
const allowOnly = (values: Record<string, number>): Instruction[] => [
  ...Object.values(values).flatMap((value) => ifEqual(value, ALLOW)),
  NOT_PERMITTED,
];

/** The filter, in the form that bwrap reads. */
export function socketFilter(): Buffer {
  const calls = SYSTEM_CALLS[process.arch];
  if (!calls) throw new Error(`The sandbox does not know the system calls of ${process.arch} processors.`);
  const judgeCall = [
    load(FIELDS.call),
    ...ifAtLeast(FIRST_X32_CALL, NOT_PERMITTED),
    ...[IO_URING_SETUP, ...calls.keyring].flatMap((call) => ifEqual(call, NOT_PERMITTED)),
    ...ifEqual(calls.socket, load(FIELDS.firstArgument), ...allowOnly(FAMILIES)),
    ...ifEqual(calls.socketpair, load(FIELDS.secondArgument), keepBits(TYPE_WITHOUT_FLAGS), ...allowOnly(PAIR_TYPES)),
    ALLOW,
  ];
  const program = [load(FIELDS.convention), ...ifEqual(calls.convention, ...judgeCall), NOT_PERMITTED];
  return Buffer.concat(program.map(encode));
}

function encode([code, skipIfTrue, skipIfFalse, value]: Instruction): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeUInt16LE(code, 0);
  bytes.writeUInt8(skipIfTrue, 2);
  bytes.writeUInt8(skipIfFalse, 3);
  bytes.writeUInt32LE(value, 4);
  return bytes;
}
