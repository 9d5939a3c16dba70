import type { Payment, Reason } from "../../gate/call.ts";
import type { Approval } from "../../gate/state/entries.ts";
import type { DecisionEvent, Event, Topic } from "../../gate/events.ts";
import type { Webhook } from "./config.ts";
import { sumPayments, type Total } from "../../gate/payments/batch.ts";

/** A summary of the event. It omits arguments and facts, which require an authorized API request. */
export interface MessageData {
  /** The id of the event in the log. */
  event: string;
  seq: number;
  decision?: string;
  approval?: string;
  expires_at?: string;
  /** The groups whose approval is requested. An empty array means any approver. */
  groups?: string[];
  agent?: string;
  principal?: string;
  run?: string;
  tool?: string;
  payment?: Payment;
  /** For a batch, in place of `payment`. */
  totals?: Total[];
  item_count?: number;
  reasons?: Reason[];
  stop?: { id: string; kind: string; target: string; by?: string; reason?: string };
  alert?: { kind: string; message: string };
}

/** The payload that Standard Webhooks recommends. */
export interface Message {
  type: Topic;
  timestamp: string;
  data: MessageData;
}

export type FindApproval = (id: string) => Promise<Approval | undefined>;

export async function createMessage(topic: Topic, event: Event, findApproval: FindApproval): Promise<Message> {
  const data = { event: event.id, seq: event.seq, ...(await getEventDetails(topic, event, findApproval)) };
  return { type: topic, timestamp: event.at, data };
}

async function getEventDetails(topic: Topic, event: Event, findApproval: FindApproval): Promise<Partial<MessageData>> {
  switch (event.type) {
    case "decision": {
      const call = { decision: event.id, ...getCallDetails(event) };
      if (topic === "stop.created")
        return { ...call, stop: { id: event.ended_run ?? "", kind: "run", target: event.run } };
      if (topic !== "approval.pending" || !event.approval) return call;
      const { id, expires_at } = event.approval;
      return { ...call, approval: id, expires_at, groups: getApproverGroups(await findApproval(id)) };
    }
    case "approval": {
      const approval = await findApproval(event.approval);
      // An escalation without target groups is a reminder to the approval's original groups.
      const groups = event.groups?.length ? event.groups : getApproverGroups(approval);
      const { decision } = event;
      return {
        decision,
        approval: event.approval,
        expires_at: approval?.expires_at,
        groups,
        ...(approval && getCallDetails(approval)),
      };
    }
    case "stop":
      return { stop: { id: event.id, kind: event.kind, target: event.target, by: event.by, reason: event.reason } };
    case "unresolved":
      return {
        decision: event.decision,
        agent: event.agent,
        tool: event.tool,
        payment: event.payment,
        totals: event.totals,
      };
    case "alert":
      return { alert: { kind: event.kind, message: event.message } };
    default:
      return {};
  }
}

function getCallDetails({
  agent,
  principal,
  run,
  tool,
  payment,
  items,
  reasons,
}: DecisionEvent | Approval): Partial<MessageData> {
  return {
    agent,
    principal,
    run,
    tool,
    payment,
    totals: items && sumPayments(items),
    item_count: items?.length,
    reasons,
  };
}

function getApproverGroups(approval: Approval | undefined): string[] {
  return [...new Set(approval?.needs.flatMap(({ groups }) => groups))];
}

/** A webhook with `groups` receives the approvals of those groups. It receives other topics only if `topics` lists them. */
export function isSubscribed({ topics, groups }: Webhook, { type, data }: Message): boolean {
  if (topics && !topics.includes(type)) return false;
  if (!groups) return true;
  return data.groups ? data.groups.some((group) => groups.includes(group)) : topics !== undefined;
}
