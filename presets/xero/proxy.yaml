# For "warden proxy --surface xero --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
defaults:
  # The server reports a failure as ordinary text. These are its words for the HTTP statuses of a refusal.
  failed_when: "^Error [^:]+: (4\\d\\d |Authentication failed|You don't have permission|The requested resource was not found|Too many requests|Failed to get Xero token|A validation exception)"
  ledger_ref: { pattern: '\nID: ([\w-]+)' }
tools:
  create-payment:
    facts:
      xero_invoice:
        # The server cannot fetch an invoice by its id. This searches the 200 that changed most recently.
        tool: list-invoices
        format: lines
        find: { where: { /Invoice ID: /invoiceId }, page_arg: page, max_pages: 20 }
        fields:
          id: /Invoice ID
          contact_id: { text: /Contact, pattern: '\(([\w-]+)\)$' }
          contact_name: { text: /Contact, pattern: '^(.*) \([\w-]+\)$' }
          currency: /Currency
          total: /Total
          amount_paid: { first: [/Amount Paid, { value: "0" }] }
      reference:
        fields:
          id: { fact: /xero_invoice/id }
          payee: { fact: /xero_invoice/contact_id }
          currency: { fact: /xero_invoice/currency }
          total: { fact: /xero_invoice/total }
      payee:
        fields: { id: { fact: /xero_invoice/contact_id }, name: { fact: /xero_invoice/contact_name } }
      account:
        fields: { currency: { fact: /xero_invoice/currency } }
    succeeded_when: '\nID: [\da-fA-F-]{36}\n'
    # The server often gives one message for a refusal and for an outage alike.
    verify_failure:
      when: ^Error creating payment
      unchanged: [/xero_invoice/amount_paid]
      after: 5m # the hold stays open this long, in case the payment still takes effect

  create-bank-transaction:
    facts:
      account:
        tool: list-organisation-details
        format: text
        fields: { currency: { text: /text, pattern: '\nBase Currency: ([A-Z]{3})\b' } }
      payee:
        tool: list-contacts
        format: lines
        find: { where: { /ID: /contactId }, page_arg: page, max_pages: 20 }
        fields: { id: /ID, name: /Contact }
