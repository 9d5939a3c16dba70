export { ProxyClient } from "./client.ts";
export { checkToolNames, parseConfig } from "./config.ts";
export { Gateway } from "./gateway.ts";
export { cacheCredential } from "../client/credentials.ts";
export { createFileCredentialProvider } from "./credential-file.ts";
export { listenOnHttp, listenOnStdio } from "./serve.ts";
export { listToolsAtStartup, Upstream } from "./upstream.ts";
