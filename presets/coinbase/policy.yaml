# For the actions of Coinbase's AgentKit (@coinbase/agentkit) on an EVM network, served over MCP. A transfer cannot be
# reversed, so an address needs approval until you add it to proxy.yaml.
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [coinbase.read, transfers.create, coinbase.change]

principals:
  alice: [coinbase.read, transfers.create, coinbase.change]

currencies:
  ETH: { exponent: 18 }
  USDC: { exponent: 6 }

tools:
  WalletActionProvider_native_transfer:
    surface: coinbase
    tier: write
    scope: transfers.create
    calls_per_minute: 30
    args:
      type: object
      required: [to, value]
      properties:
        to: &address { type: string, pattern: "^0x[0-9a-fA-F]{40}$" }
        value: { type: string }
    payment: { amount: /value, currency: { value: ETH }, account: { value: wallet-eth }, payee: /to }
    unknown_payee: review
    approval_above: ETH 0.10
    budgets:
      - { per: [agent], window: 24h, count: 50 }

  ERC20ActionProvider_transfer:
    surface: coinbase
    scope: transfers.create
    calls_per_minute: 30
    args:
      type: object
      required: [amount, tokenAddress, destinationAddress]
      properties: { amount: { type: string }, tokenAddress: *address, destinationAddress: *address }
    variants:
      - when:
          /tokenAddress:
            - "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913" # Base
            - "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913"
            - "0x036CbD53842c5426634e7929541eC2318f3dCF7e" # Base Sepolia
            - "0x036cbd53842c5426634e7929541ec2318f3dcf7e"
            - "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48" # Ethereum
            - "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"
        tier: write
        payment:
          amount: /amount
          currency: { value: USDC }
          account: { value: wallet-usdc }
          payee: /destinationAddress
        unknown_payee: review
        approval_above: USDC 500.00
        budgets:
          - { per: [agent], window: 24h, count: 50 }
      # The value of any other token is unknown.
      - when: {}
        tier: high_impact

  # Reads. Their responses can contain text that outsiders wrote.
  WalletActionProvider_get_wallet_details: &read
    surface: coinbase
    tier: read
    scope: coinbase.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  ERC20ActionProvider_get_balance: *read
  ERC20ActionProvider_get_allowance: *read
  ERC20ActionProvider_get_erc20_token_address: *read
  CdpEvmWalletActionProvider_get_swap_price: *read
  CdpEvmWalletActionProvider_list_spend_permissions: *read
  CdpSmartWalletActionProvider_get_swap_price: *read
  CdpSmartWalletActionProvider_list_spend_permissions: *read
  Erc721ActionProvider_get_balance: *read
  X402ActionProvider_discover_x402_services: *read

  # Allowances, swaps and transfers whose value is not in their arguments. Each needs approval.
  ERC20ActionProvider_approve: &change
    surface: coinbase
    tier: high_impact
    scope: coinbase.change
    calls_per_minute: 30
    args: { type: object }
  WethActionProvider_wrap_eth: *change
  WethActionProvider_unwrap_eth: *change
  CdpEvmWalletActionProvider_swap: *change
  CdpEvmWalletActionProvider_use_spend_permission: *change
  CdpSmartWalletActionProvider_swap: *change
  CdpSmartWalletActionProvider_use_spend_permission: *change
  Erc721ActionProvider_mint: *change
  Erc721ActionProvider_transfer: *change
  SplActionProvider_transfer: *change
  X402ActionProvider_make_http_request: *change
  X402ActionProvider_make_http_request_with_x402: *change
  X402ActionProvider_retry_http_request_with_x402: *change

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: coinbase
    tier: high_impact
    scope: coinbase.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
