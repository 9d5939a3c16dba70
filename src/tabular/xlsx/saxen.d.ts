/** The part of saxen that Warden uses. The package has no type declarations. */
declare module "saxen" {
  export class Parser {
    on(event: "openTag", listener: (name: string, getAttributes: () => Record<string, string> | false) => void): this;
    on(event: "closeTag" | "text" | "cdata" | "attention", listener: (value: string) => void): this;
    /** `write` and `end` throw if the XML is malformed. */
    write(chunk: string): this;
    end(): void;
  }
}
