# For "warden proxy --surface square --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
defaults:
  not_found_when: '\bNOT_FOUND\b'
  # The category API_ERROR is not listed, because the request may have taken effect.
  failed_when: 'category\\?":\s*\\?"(INVALID_REQUEST|AUTHENTICATION|RATE_LIMIT|PAYMENT_METHOD|REFUND)_ERROR|"error": "(Invalid (service|method)|Missing required path parameter)'
tools:
  make_api_request:
    variants:
      - when: { /service: [refunds, Refunds], /method: payment }
        facts:
          reference:
            <<: &payment
              tool: make_api_request
              args: { service: { value: payments }, method: { value: get }, /request/payment_id: /request/payment_id }
            fields:
              id: /payment/id
              payee: { first: [/payment/customer_id, /payment/id] }
              currency: /payment/total_money/currency
              total: { minor: /payment/total_money/amount, currency: /payment/total_money/currency }
          payee:
            <<: *payment
            fields:
              name:
                first:
                  [/payment/card_details/card/cardholder_name, /payment/buyer_email_address, /payment/customer_id, /payment/id]
          account:
            fields: { currency: { fact: /reference/currency } }
        key_arg: /request/idempotency_key
        ledger_ref: /refund/id

      - when: { /service: [payments, Payments], /method: create }
        facts:
          payee:
            - tool: make_api_request
              args: { service: { value: customers }, method: { value: get }, /request/customer_id: /request/customer_id }
              fields: { name: { first: [/customer/company_name, /customer/family_name, /customer/id] } }
            - fields: { exists: { value: false } }
        key_arg: /request/idempotency_key
        ledger_ref: /payment/id
