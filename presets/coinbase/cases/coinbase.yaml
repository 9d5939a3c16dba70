# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small transfer is allowed
    <<: &transfer
      tool: ERC20ActionProvider_transfer
      args:
        amount: "25"
        tokenAddress: "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"
        destinationAddress: "0x1111111111111111111111111111111111111111"
      facts:
        payee: { exists: true, name: Acme Supplies Ltd }
        account: { currency: USDC, cleared: "25000" }
    expect: allow
  - name: a large transfer needs approval
    <<: *transfer
    steps:
      - { args: { amount: "8000" }, expect: review, reasons: approval_required }
  - name: a resent transfer is not executed again
    <<: *transfer
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: a transfer to an unknown address needs approval
    <<: *transfer
    steps:
      - { facts: { payee: { exists: false } }, expect: review, reasons: unknown_payee }
  - name: a transfer of another token needs approval
    <<: *transfer
    steps:
      - { args: { tokenAddress: "0x2222222222222222222222222222222222222222" }, expect: review, reasons: high_impact }
  - name: a large transfer of ETH needs approval
    tool: WalletActionProvider_native_transfer
    args: { to: "0x1111111111111111111111111111111111111111", value: "5" }
    facts: { payee: { exists: true, name: Acme Supplies Ltd }, account: { currency: ETH, cleared: "10" } }
    expect: review
    reasons: approval_required
  - name: an allowance needs approval
    tool: ERC20ActionProvider_approve
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
