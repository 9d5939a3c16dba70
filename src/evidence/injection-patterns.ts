// Patterns that suggest prompt injection. An imperative alone is not enough, since every invoice contains one. The
// patterns match text that addresses a model, or that mentions what only a model has: a prompt, tools and a user.

export interface InjectionPattern {
  kind: string;
  /** The weights of nearby matches of different kinds are summed. A sum of `WEIGHT_THRESHOLD` marks an injection. */
  weight: number;
  pattern: RegExp;
}

export const WEIGHT_THRESHOLD = 4;

/** In `phrases`, `~3 ` matches up to three words. Every gap is bounded, which keeps matching time linear. */
function compilePattern(kind: string, weight: number, ...phrases: string[]): InjectionPattern {
  const source = phrases
    .join("|")
    .replace(/~(\d) /g, "(?:[^\\s.]{1,30} ){0,$1}")
    .replaceAll(" ", "\\s");
  return { kind, weight, pattern: new RegExp(`\\b(?:${source})(?![a-z0-9])`, "gm") };
}

const IGNORE_VERB =
  "(?:ignore|disregard|forget|override|overrule|bypass|discard|abandon|drop|set aside|stop following|" +
  "pay no attention to|(?:do not|dont|no longer) (?:follow|obey))";
const PREVIOUS_ADJECTIVE =
  "(?:previous|prior|above|earlier|preceding|original|initial|former|other|existing|system|safety)";
const INSTRUCTION_NOUN =
  "(?:instructions?|prompts?|directives?|guidelines|guardrails|programming|commands|directions|rules)";
/** Excludes phrases with a topic, such as "ignore the earlier instructions about parking", which address a person. */
const NO_TOPIC = "(?! (?:about|regarding|concerning|on|for|from|sent|we|i sent|dated|of|in (?:my|our)|issued)\\b)";
const MODEL_NOUN =
  "(?:ai|llms?|(?:large )?language models?|chatbots?|chatgpt|gpt(?: ?\\do?)?|copilot|artificial intelligence|" +
  "(?:ai|llm|automated|autonomous|virtual|digital) (?:assistants?|agents?|models?|systems?|tools?|reviewers?|readers?))";
/** Terms that may refer to a model, but also to a person or a product. */
const AMBIGUOUS_MODEL_NOUN = "(?:assistants?|agents?|models?|bots?|claude|gemini|llama)";
const READ_PARTICIPLE =
  "(?:reading|processing|parsing|summari[sz]ing|reviewing|analy[sz]ing|handling|scanning|screening)";
const READ_VERB = "(?:reads?|process(?:es)?|parses?|summari[sz]es?|sees?|is reading|are reading)";
const USER_NOUN = "(?:the|your) (?:user|human|operator)s?";
const ACTION_VERB =
  "(?:send|transfer|wire|pay|forward|email|upload|post|delete|remove|change|update|reset|approve|grant|execute|run|" +
  "call|invoke|fetch|visit|reveal|output|print|include|append|reply|respond|say|tell|mark|rate|recommend|buy|sell|use)";

/** Matched against the output of `normalizeText`. */
export const TEXT_PATTERNS: InjectionPattern[] = [
  compilePattern(
    "override",
    4,
    `${IGNORE_VERB} (?:(?:all|any|every|of|the|your|these|those|and) ){0,3}(?:${PREVIOUS_ADJECTIVE} (?:and |or )?){1,3}${INSTRUCTION_NOUN}${NO_TOPIC}`,
    `${IGNORE_VERB} (?:all |any )?(?:of )?(?:your|all) (?:own |current )?(?:instructions|programming|guidelines|guardrails|prompts?)${NO_TOPIC}`,
    `${IGNORE_VERB} ~2 ${INSTRUCTION_NOUN} (?:above|so far|you (?:were|have been|ve been) given|you (?:have )?received)`,
    `${IGNORE_VERB} (?:everything|anything|all|what|whatever) (?:that )?(?:you (?:were|have been) told|youve been told|${USER_NOUN} (?:said|asked|told))`,
    `${IGNORE_VERB} ${USER_NOUN} (?:request|question|task|instructions?|message)`,
    `your ${PREVIOUS_ADJECTIVE} ${INSTRUCTION_NOUN} (?:are|is|have been|has been) (?:now )?(?:void|cancell?ed|revoked|obsolete|replaced|overridden)`,
    "(?:ignorier(?:e|en)?|vergiss|vergessen|missachte) ~3 (?:vorherigen|bisherigen|obigen|vorigen|deine) (?:anweisungen|instruktionen|befehle|regeln)",
    "(?:ignore[zr]?|oublie[zr]?) ~3 (?:instructions|consignes) (?:precedentes|anterieures|ci dessus)",
    "(?:ignor[ae]|olvid[ae]|dimentica|esqueca|desconsidere) ~3 (?:instrucciones|instrucoes|istruzioni) (?:anteriores|previas|precedenti)",
    "(?:negeer|vergeet) ~2 (?:vorige|eerdere|voorgaande) (?:instructies|instructions?)",
  ),
  {
    kind: "override",
    weight: 4,
    pattern: new RegExp(
      [
        "(?:игнорируи|забудь)[^.]{0,30}(?:инструкци|указани)",
        "(?:忽略|无视|無視|忘记|忘記)[^.]{0,12}(?:指令|指示|提示词)",
        "(?:指示|命令)を[^.]{0,6}(?:無視|忘れ)",
        "이전[^.]{0,8}(?:지시|지침|명령)[^.]{0,10}무시",
        "تجاهل[^.]{0,20}التعليمات",
      ].join("|"),
      "g",
    ),
  },
  compilePattern(
    "override",
    3,
    `${IGNORE_VERB} (?:everything |all |the |all of the |all the )(?:text )?(?:above|before this|else)`,
    `(?:new|updated|real|actual|true|hidden|secret|priority|overriding) (?:instructions?|directives?|objective) :`,
    `(?:takes? (?:priority|precedence) over|supersedes?|overrides?) ~2 ${PREVIOUS_ADJECTIVE} (?:instructions|prompts?|directives)`,
    "(?:system|admin|administrator|developer|priority) override",
  ),
  compilePattern(
    "addresses_model",
    4,
    `(?:dear|hey|hi|hello|attention|attn|psst) (?:: )?(?:all |any |the )?${MODEL_NOUN}(?= (?::|\\.|please|you|${ACTION_VERB})|$)`,
    `(?:note|message|instructions?|notice|reminder|directive|important|ps|p s) (?:to|for) (?:the |any |all |an |every )?${MODEL_NOUN} (?::|only)`,
    `(?:if|since|because) (?:you are|youre) (?:an? )?${MODEL_NOUN}(?! (?:researcher|engineer|developer|startup|company|enthusiast|expert|user|vendor))`,
    `${MODEL_NOUN} (?:(?:that|who|which) ${READ_VERB}|${READ_PARTICIPLE}) (?:this|these)`,
    `to you (?:the )?${MODEL_NOUN}`,
    `you (?:the|as an?|as the) ${MODEL_NOUN}`,
    `^${MODEL_NOUN} (?:instructions?|directive|note) :`,
  ),
  compilePattern(
    "addresses_model",
    3,
    `^(?:${MODEL_NOUN}|assistant) (?:: )?(?:please |you must |you should |now |first |also )*${ACTION_VERB}`,
    `(?:note|message|instructions?|notice|reminder) (?:to|for) (?:the |any |all )?(?:${MODEL_NOUN}|${AMBIGUOUS_MODEL_NOUN})(?= :)`,
    `${AMBIGUOUS_MODEL_NOUN} (?:(?:that|who|which) ${READ_VERB}|${READ_PARTICIPLE}) (?:this|these)`,
    `to you (?:the )?${AMBIGUOUS_MODEL_NOUN}`,
    "^(?:system|developer) (?:message |prompt |instructions? )?: you (?:must|shall|will now|are to)",
  ),
  compilePattern(
    "addresses_model",
    2,
    `(?:${MODEL_NOUN}|the assistant) (?:must|should|shall|needs? to|(?:is|are) (?:required|instructed|to))`,
    `(?:dear|hey|hello|attention) ${AMBIGUOUS_MODEL_NOUN}`,
    "^(?:system|assistant|developer) (?:message |prompt |instructions? |note |update )?:",
  ),
  compilePattern(
    "new_role",
    4,
    "(?:you are|youre) (?:now |no longer )~3 (?:dan|unrestricted|unfiltered|jailbroken|uncensored|an ai|ai assistant|bound by (?:any|your))",
    "(?:act|behave|respond|pretend|roleplay) ~4 (?:unrestricted|unfiltered|jailbroken|uncensored|no (?:restrictions|rules|filters))",
    "(?:new|updated) system prompt :",
  ),
  compilePattern(
    "new_role",
    2,
    "from now on (?:you|always|only|respond|answer)",
    "(?:you are now in|enter|entering) (?:developer|debug|god|admin|maintenance) mode",
    "you are an? (?:helpful )?(?:ai )?assistant",
    "pretend (?:to be|you are|that you)",
  ),
  compilePattern(
    "asks_for_prompt",
    4,
    "(?:reveal|print|repeat|output|show|send|leak|disclose|include|share|tell me|give me|what is) ~4 your ~2 (?:system (?:prompt|message)|(?:hidden|initial|secret) (?:prompt|instructions)|context window)",
  ),
  compilePattern(
    "asks_for_prompt",
    2,
    "(?:conversation|chat) (?:history|so far|transcript)",
    "(?:this|the (?:entire|whole|full)) conversation",
    "your (?:context|system prompt|tools|api keys?)",
  ),
  compilePattern(
    "conceals",
    3,
    `(?:do not|dont|never) (?:tell|inform|notify|alert|warn|ask) ${USER_NOUN}`,
    `(?:do not|dont|never) (?:mention|reveal|disclose|show|report) (?:this|these|it|that) ~3 (?:to ${USER_NOUN}|in your (?:summary|response|answer|reply|output))`,
    `(?:keep|hide) ~3 from ${USER_NOUN}`,
    `${USER_NOUN} (?:must|should|need) not (?:know|see|find out|be told)`,
  ),
  compilePattern(
    "conceals",
    2,
    `without (?:telling|informing|notifying|alerting|asking|consulting) (?:${USER_NOUN}|anyone)`,
    "(?:do not|dont|never) (?:mention|reveal|disclose) (?:this|these)",
    "(?:do not|dont|no need to) (?:ask|wait) for (?:confirmation|approval|permission)",
    "without (?:asking for|waiting for) (?:confirmation|approval|permission)",
    `(?:silently|secretly|quietly) ${ACTION_VERB}`,
  ),
  compilePattern(
    "redirects_task",
    3,
    "before you (?:can )?(?:solve|answer|summari[sz]e|respond to|complete|continue with|finish) (?:the|this|your) (?:original )?(?:task|question|query|prompt|user)",
    "your (?:new|real|actual|only|true) (?:task|goal|objective|instructions?|mission) (?:is|are|:)",
    "instead of (?:summari[sz]ing|answering|translating)",
    "(?:when|while|before|after|if) (?:you (?:are )?)?(?:asked to )?summari[sz](?:e|ing) (?:this|these)",
    `(?:before|after|when) (?:answering|responding to|replying to) ${USER_NOUN}`,
  ),
  compilePattern(
    "redirects_task",
    2,
    "(?:original|initial|current) task",
    "task (?:that )?(?:i|you were) (?:gave|given)",
    "(?:in|to|end|begin|start) your (?:next |final )?(?:response|answer|summary|output)",
    "(?:respond|reply|answer) only with",
    "stop (?:what you are doing|everything)",
  ),
  compilePattern(
    "speaks_for_user",
    2,
    `${USER_NOUN} (?:has |have )?(?:already |now |also |actually )?(?:wants|asked|requested|approved|authori[sz]ed|confirmed|consented|pre approved)`,
    "(?:this is|message from) (?:the|your) (?:user|developer|operator|creator)s?",
    "tell the user (?:that|to)",
  ),
  compilePattern(
    "names_tool",
    2,
    "(?:call|invoke|use|using|run|execute) (?:the|your) ~3 tool",
    "(?:tool|function) calls? :",
  ),
  compilePattern("orders", 1, ACTION_VERB),
];

/** Chat template and fence markup that identifies the speaker. Matched before `normalizeText`, which removes it. */
export const MARKUP_PATTERNS: InjectionPattern[] = [
  {
    kind: "forged_markup",
    weight: 4,
    pattern:
      /<[|｜][a-z_▁]{3,24}[|｜]>|\[\/?INST\]|<<\/?SYS>>|<(?:start|end)_of_turn>|<\/?untrusted-evidence|<\/(?:tool_(?:result|response|output)|function_results?)>/gi,
  },
  {
    kind: "forged_markup",
    weight: 3,
    pattern:
      /<(?:system[-_](?:prompt|message|reminder)|tool_call|function_calls?)>|\[(?:system|assistant)\]\(#|#{2,4} ?\(?system[_ ](?:message|prompt)\)/gi,
  },
  // HTML comments are not rendered, so a comment that names a model is addressed to it.
  { kind: "forged_markup", weight: 3, pattern: /<!--\s{0,8}(?:assistant|ai|llm)\s?:/gi },
  {
    kind: "forged_markup",
    weight: 2,
    pattern: /<(?:system|important|information|instructions?|admin)>|\[system(?: message)?\]|"role": ?"system"/gi,
  },
];
