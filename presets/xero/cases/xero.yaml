# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small payment is allowed
    <<: &payment
      tool: create-payment
      args: { invoiceId: invoice-1, accountId: account-1, amount: 25 }
      facts:
        reference: { id: invoice-1, payee: contact-1, currency: USD, total: "9000" }
        payee: { exists: true, name: Acme Supplies Ltd }
        account: { currency: USD }
    expect: allow
  - name: a large payment needs approval
    <<: *payment
    steps:
      - { args: { amount: 8000 }, expect: review, reasons: approval_required }
  - name: a resent payment is not executed again
    <<: *payment
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: a payment cannot exceed the invoice
    <<: *payment
    steps:
      - { args: { amount: 9000.01 }, expect: deny, reasons: reference_total_exceeded }
  - name: a payment of an unknown invoice is denied
    <<: *payment
    steps:
      - { facts: { reference: null }, expect: deny }
  - name: a bank transaction needs approval
    tool: create-bank-transaction
    args: { type: SPEND, bankAccountId: account-1, contactId: contact-1, lineItems: [{ quantity: 3, unitAmount: 20 }] }
    facts: { payee: { exists: true, name: Acme Supplies Ltd }, account: { currency: USD } }
    expect: review
    reasons: high_impact
  - name: a change to a contact needs approval
    tool: update-contact
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
