// Loaded into a provider's server with `node --require`. Every TLS connection goes, unencrypted, to the mock on
// MOCK_PORT, and any other connection throws.
const net = process.getBuiltinModule("node:net");
const tls = process.getBuiltinModule("node:tls");

const connectSocket = net.Socket.prototype.connect;

net.Socket.prototype.connect = () => {
  throw new Error("A provider's server may connect only to the mock.");
};

tls.connect = () => {
  const socket = connectSocket.call(new net.Socket(), { host: "127.0.0.1", port: Number(process.env.MOCK_PORT) });
  return socket.once("connect", () => socket.emit("secureConnect"));
};
process.getBuiltinModule("node:module").syncBuiltinESMExports();
