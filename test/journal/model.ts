// A naive reference model of budgets, keys, approvals, degraded mode and stops. It shares no code with the gate.

export const LIMITS = { threshold: 1000, value: 7000, count: 24, windowMs: 3_600_000, expiryMs: 7_200_000 };

export interface ModelCall {
  agent: string;
  key: string;
  amount: number;
}

interface ModelApproval {
  state: "pending" | "approved" | "rejected";
  reasons: string[];
  expires: number;
}

export class Model {
  readonly holds: (ModelCall & { at: number; state: string })[] = [];
  readonly amountsByKey = new Map<string, number>();
  readonly approvalsByKey = new Map<string, ModelApproval>();
  readonly degraded = new Set<string>();
  readonly stopped = new Set<string>();

  decide(call: ModelCall, now: number): string {
    const { agent, key, amount } = call;
    const isKeyReused = this.amountsByKey.has(key) && this.amountsByKey.get(key) !== amount;
    if (!isKeyReused && this.holds.some((hold) => hold.key === key && hold.state !== "failed")) return "duplicate";

    const recent = this.holds.filter(
      (hold) => hold.agent === agent && hold.state !== "failed" && hold.at > now - LIMITS.windowMs,
    );
    const exceedsBudget =
      recent.length >= LIMITS.count || recent.reduce((sum, hold) => sum + hold.amount, amount) > LIMITS.value;
    const reasons = [
      ...(amount > LIMITS.threshold ? ["threshold"] : []),
      ...(this.degraded.has(agent) ? ["degraded"] : []),
    ];
    if (exceedsBudget) this.degraded.add(agent);
    const approval = this.approvalsByKey.get(key);
    if (exceedsBudget || isKeyReused || this.stopped.has(agent) || approval?.state === "rejected") return "deny";

    this.amountsByKey.set(key, amount);
    const isUnexpired = approval !== undefined && now < approval.expires;
    if (isUnexpired && approval.state === "pending") return "review";
    if (approval ? isUnexpired && reasons.every((reason) => approval.reasons.includes(reason)) : reasons.length === 0) {
      this.approvalsByKey.delete(key);
      this.holds.push({ ...call, at: now, state: "in_flight" });
      return "allow";
    }
    this.approvalsByKey.set(key, {
      state: "pending",
      reasons: reasons.length > 0 ? reasons : approval!.reasons,
      expires: now + LIMITS.expiryMs,
    });
    return "review";
  }

  /** `applyVote` and `applyResult` return whether the command is accepted. */
  applyVote(key: string, approve: boolean, now: number): boolean {
    const approval = this.approvalsByKey.get(key);
    if (approval?.state !== "pending" || now >= approval.expires) return false;
    approval.state = approve ? "approved" : "rejected";
    return true;
  }

  applyResult(index: number, status: string): boolean {
    const hold = this.holds[index]!;
    if (hold.state === "succeeded" || hold.state === "failed") return hold.state === status;
    hold.state = status;
    return true;
  }
}
