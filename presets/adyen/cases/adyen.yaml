# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small refund is allowed
    <<: &refund
      tool: refund_payment
      args: { pspReference: PSP1, currency: EUR, value: 2500, merchantAccount: Shop }
      facts:
        payee: { exists: true, name: PSP1 }
        account: { currency: EUR }
    expect: allow
  - name: a large refund needs approval
    <<: *refund
    steps:
      - { args: { value: 800000 }, expect: review, reasons: approval_required }
  - name: a resent refund is not executed again
    <<: *refund
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: a refund in a currency with no threshold needs approval
    <<: *refund
    steps:
      - { args: { currency: IDR }, facts: { account: { currency: IDR } }, expect: review, reasons: approval_required }
  - name: a large payment link needs approval
    tool: create_payment_links
    args: { currency: EUR, value: 800000, merchantAccount: Shop, reference: ORDER-1, countryCode: NL }
    facts: { payee: { exists: true, name: ORDER-1 } }
    expect: review
    reasons: approval_required
  - name: cancelling a payment needs approval
    tool: cancel_payment
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
