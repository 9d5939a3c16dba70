# For Square's MCP server (square-mcp-server).
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [square.read, refunds.create, charges.create, square.change]

principals:
  alice: [square.read, refunds.create, charges.create, square.change]

controls:
  cleared_funds: { action: "off" } # Square's API has no balance

tools:
  make_api_request:
    surface: square
    calls_per_minute: 120
    args:
      type: object
      required: [service, method]
      properties: { service: { type: string }, method: { type: string }, request: { type: object } }
    returns_outside_text: true
    variants:
      - when:
          /method: [
            batchGet, batchGetchanges, batchGetcounts, batchGetobjects, bulkGet, bulkGetteamMemberProfiles, calculate,
            calculatePoints, get, getAccount, getAction, getAdjustment, getBreakType, getBusinessProfile, getByV1Id,
            getCheckout, getCode, getCount, getDefinition, getEvidence, getHift, getJob, getLocationProfile,
            getLocationSettings, getMember, getMerchantSettings, getObject, getPayment, getPaymentLink,
            getPhysicalCount, getProgram, getPromotion, getRefund, getReward, getShift, getTeamMemberProfile,
            getTeamMemberWage, getTransfer, getWageSetting, info, list, listBreakTypes, listCodes, listDefinitions,
            listEntries, listEvents, listEvidence, listHiftEvents, listHifts, listJobs, listLocationProfiles,
            listPayment, listPaymentLinks, listPromotions, listTeamMemberProfiles, listTeamMemberWages, listTypes,
            listWebhookEventTypes, listWorkweekConfigs, search, searchAccounts, searchActions, searchAvailability,
            searchCheckouts, searchEvents, searchItems, searchMembers, searchObjects, searchRefunds, searchRewards,
            searchShifts]
        tier: read
        scope: square.read

      - when: { /service: [refunds, Refunds], /method: payment }
        tier: write
        scope: refunds.create
        args:
          type: object
          required: [request]
          properties:
            request:
              type: object
              required: [payment_id, amount_money]
              properties:
                payment_id: { type: string }
                amount_money:
                  type: object
                  required: [amount, currency]
                  properties: { amount: { type: integer }, currency: { type: string } }
                reason: { type: string }
                payment_version_token: { type: string }
                team_member_id: { type: string }
                idempotency_key: { type: string }
        payment:
          amount: /request/amount_money/amount
          unit: minor
          currency: /request/amount_money/currency
          account: { value: balance }
          payee: { fact: /reference/payee }
          reference: /request/payment_id
        require_reference: true
        approval_above: [USD 500.00, EUR 500.00, GBP 500.00] # any other currency needs approval
        budgets:
          - { per: [agent], window: 24h, count: 100 }

      - when: { /service: [payments, Payments], /method: create }
        tier: write
        scope: charges.create
        args:
          type: object
          required: [request]
          properties:
            request:
              type: object
              required: [source_id, amount_money]
              properties: # tip_money is not listed, because it would be charged on top of the amount
                source_id: { type: string }
                amount_money:
                  type: object
                  required: [amount, currency]
                  properties: { amount: { type: integer }, currency: { type: string } }
                customer_id: { type: string }
                location_id: { type: string }
                order_id: { type: string }
                reference_id: { type: string }
                note: { type: string }
                autocomplete: { type: boolean }
                buyer_email_address: { type: string }
                verification_token: { type: string }
                idempotency_key: { type: string }
        secret: [/request/source_id, /request/verification_token]
        payment:
          direction: in
          amount: /request/amount_money/amount
          unit: minor
          currency: /request/amount_money/currency
          payee: { first: [/request/customer_id, { value: guest }] }
        unknown_payee: review
        approval_above: [USD 500.00, EUR 500.00, GBP 500.00] # any other currency needs approval
        budgets:
          - { per: [agent], window: 24h, count: 100 }

      # Every other operation needs approval: terminal refunds, gift cards, invoices, cards, vendors and the rest.
      - when: {}
        tier: high_impact
        scope: square.change

  # Reads. Their responses can contain text that outsiders wrote.
  get_service_info: &read
    surface: square
    tier: read
    scope: square.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  get_type_info: *read

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: square
    tier: high_impact
    scope: square.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
