# For "warden proxy --surface coinbase --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
defaults:
  # Only the checks that precede a broadcast. After any other error, the transaction may be on its way.
  failed_when: '^"?Error: (Insufficient|Transfer destination|Could not fetch token details)|^"?Error (during transaction|transferring the asset): .*[Ii]nsufficient (funds|balance)'
  ledger_ref: { pattern: 'Transaction hash[^:]*: (0x[0-9a-fA-F]{64})' }
tools:
  WalletActionProvider_native_transfer:
    facts:
      account: &eth_account
        tool: WalletActionProvider_get_wallet_details
        format: text
        fields:
          currency: { value: ETH }
          cleared: { text: /text, pattern: 'Native Balance: (\d+(?:\.\d{1,8})?)\d* ETH' }
      payee: &unknown_payee
        fields: { exists: { value: false } }
    succeeded_when: ^"?Transferred
    variants:
      - when: { /to: &known_addresses [] } # the addresses that need no approval, each in quotes
        facts:
          account: *eth_account
          payee: { fields: { name: /to } }

  ERC20ActionProvider_transfer:
    facts:
      account: &usdc_account
        tool: ERC20ActionProvider_get_balance
        args: { tokenAddress: /tokenAddress }
        format: text
        fields:
          currency: { value: USDC }
          cleared: { text: /text, pattern: ' is (\d+(?:\.\d+)?)"?$' }
      payee: *unknown_payee
    succeeded_when: ^"?Transferred
    variants:
      - when: { /destinationAddress: *known_addresses }
        facts:
          account: *usdc_account
          payee: { fields: { name: /destinationAddress } }
