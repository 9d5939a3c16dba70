defaults:
  agent_class: payables
  principal: alice
  tool: transfers.create
  args: { from: ops, to: GB29NWBK60161331926819, amount: "420.00", currency: USD, invoice: INV-7 }
  facts:
    account: { currency: USD, cleared: "1000000.00" }
    payee: { exists: true, name: Acme Supplies Ltd }

cases:
  - name: A payment below the threshold is allowed
    expect: allow
  - name: A payment above the threshold needs approval
    args: { amount: "2000.00" }
    expect: review
  - name: A listed account is denied
    args: { to: GB82WEST12345698765432 }
    expect: deny
