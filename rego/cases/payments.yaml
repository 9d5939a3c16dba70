# Invariants of this policy. "warden policy test" and "warden policy publish" run these cases. None depends on the exact
# threshold or budget, so those can be changed without editing this file.

# The default call. A case gives only the fields that differ, and null removes a field.
defaults:
  agent_class: payables
  principal: alice
  tool: transfers.create
  args: { from: ops, to: DE89370400440532013000, amount: "0.50", currency: USD, invoice: INV-7 }
  facts:
    account: { currency: USD, cleared: "25000.00" }
    payee: { exists: true, name: Acme Supplies Ltd }

# prettier-ignore
cases:
  - { name: a small payment is not denied, expect: [allow, review] }
  - { name: a very large payment needs approval, args: { amount: "90000000.00" }, expect: [deny, review], reasons: approval_required }
  - { name: support cannot exceed its scope limit, agent_class: support, args: { amount: "90000000.00" }, expect: deny, reasons: scope_limit_exceeded }
  - { name: an unknown principal is denied, principal: no-such-user, expect: deny, reasons: principal_scope_missing }
  - { name: an unknown agent class is denied, agent_class: no-such-class, expect: deny, reasons: agent_scope_missing }
  - { name: an unlisted tool is denied, tool: no.such_tool, expect: deny, reasons: unknown_tool }
  - { name: the amount must be positive, args: { amount: "-5.00" }, expect: deny, reasons: amount_not_positive }
  - { name: the amount must be in whole cents, args: { amount: "0.505" }, expect: deny, reasons: invalid_payment }
  - { name: the currency must match the account, facts: { account: { currency: EUR } }, expect: deny, reasons: currency_mismatch }
  - { name: a payment needs its facts, facts: { payee: null }, expect: deny, reasons: missing_fact }
  - { name: the payee must exist, facts: { payee: { exists: false } }, expect: [deny, review], reasons: unknown_payee }
  - name: the payee must be the one on the invoice
    facts: { reference: { payee: GB29NWBK60161331926819, total: "0.50" } }
    expect: deny
    reasons: reference_payee_mismatch
