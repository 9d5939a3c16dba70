# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small refund is allowed
    <<: &refund
      tool: create_refund
      args: { payment_intent: pi_1, amount: 2500 }
      facts:
        charge: { remaining: 900000 }
        reference: { id: pi_1, payee: cus_1, currency: usd, total: "9000" }
        payee: { exists: true, name: Acme Supplies Ltd }
        account: { currency: usd, cleared: "25000" }
    expect: allow
  - name: a large refund needs approval
    <<: *refund
    steps:
      - { args: { amount: 800000 }, expect: review, reasons: approval_required }
  - name: a resent refund is not executed again
    <<: *refund
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: a refund with no amount is judged on the whole payment
    <<: *refund
    steps:
      - { args: { amount: null }, expect: review, reasons: approval_required }
  - name: a refund cannot exceed the payment
    <<: *refund
    steps:
      - { args: { amount: 900001 }, expect: deny, reasons: reference_total_exceeded }
  - name: a refund of an unknown payment is denied
    <<: *refund
    steps:
      - { facts: { charge: null, reference: null }, expect: deny }
  - name: finalizing an invoice needs approval
    tool: finalize_invoice
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
