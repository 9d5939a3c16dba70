# For "warden proxy --surface quickbooks --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
defaults:
  not_found_when: Object Not Found
  failed_when: '^Error.*(status code 4(?!08)\d\d|"type":"ValidationFault")'
  ledger_ref: /Id
tools:
  create_bill_payment:
    facts:
      payee: # the tool has had both names
        - &payee
          tool: get-vendor
          args: &vendor { /params/id: /params/billPayment/VendorRef/value }
          fields: { id: /Id, name: /DisplayName, details: /BillAddr }
        - { <<: *payee, tool: get_vendor }
      account: # a vendor is paid in its own currency
        - &account
          tool: get-vendor
          args: *vendor
          fields: { currency: /CurrencyRef/value }
        - { <<: *account, tool: get_vendor }
    succeeded_when: '^Bill payment created'
