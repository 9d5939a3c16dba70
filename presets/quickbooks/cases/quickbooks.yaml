# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small bill payment is allowed
    <<: &bill_payment
      tool: create_bill_payment
      args:
        params:
          billPayment: { VendorRef: { value: "56" }, TotalAmt: 25, CheckPayment: { BankAccountRef: { value: "35" } } }
      facts:
        payee: { exists: true, name: Acme Supplies Ltd }
        account: { currency: USD }
    expect: allow
  - name: a large bill payment needs approval
    <<: *bill_payment
    steps:
      - { args: { params: { billPayment: { TotalAmt: 8000 } } }, expect: review, reasons: approval_required }
  - name: a resent bill payment is not executed again
    <<: *bill_payment
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: a payment to an unknown vendor is denied
    <<: *bill_payment
    steps:
      - { facts: { payee: { exists: false } }, expect: deny, reasons: unknown_payee }
  - name: a change to a vendor needs approval
    tool: update-vendor
    expect: review
    reasons: high_impact
  - name: a transfer needs approval
    tool: create_transfer
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
