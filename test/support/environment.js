import { constants, createContext } from "node:vm";
import { TestEnvironment } from "jest-environment-node";

/**
 * Jest's Node environment, with an ordinary global object. In the default one, each read of a global such as `Math` or
 * `Object` goes through an interceptor and a proxy, which the optimizing compiler cannot remove.
 */
export default class PlainGlobalEnvironment extends TestEnvironment {
  constructor(config, context) {
    super(config, context);
    const global = createContext(constants.DONT_CONTEXTIFY);
    for (const key of Reflect.ownKeys(this.global)) {
      const descriptor = Object.getOwnPropertyDescriptor(this.global, key);
      // The new context has its own built-in classes. Jest replaces two of them with Node's, as Buffer needs.
      if (!Object.hasOwn(global, key) || descriptor.value === globalThis[key])
        Object.defineProperty(global, key, descriptor);
    }
    global.global = global;
    global.Error.stackTraceLimit = this.global.Error.stackTraceLimit;
    this.context = this.global = global;
    this.fakeTimersModern = new this.fakeTimersModern.constructor({ config: config.projectConfig, global });
  }
}
