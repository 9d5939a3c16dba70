# Every scenario runs against the TypeScript client and both Python clients. Its steps share one payment and key.
#
# run:     calls the tool `count` times in parallel, with these options:
#            behavior  return (default), decline (NotExecuted), throw, or hang (until `finish`)
#            approve   approves the payment when the client starts to wait for the approval
# fault:   the network fault for requests whose path matches `path`, at most `count` times
# expect:  a subset of the result. `executions` and `facts_calls` count from the start of the scenario.
# result:  reports this status for the last decision, as a tool server would later
# state:   waits until Warden has the key's hold in this state

- name: an allowed call runs once, and its ledger reference is reported
  steps:
    - run: { ledger_ref: TX-1 }
      expect: { status: succeeded, value: paid, executions: 1, text: "Done (decision ID)." }
    - run: {}
      expect:
        status: duplicate
        executions: 1
        text: 'Already done: this call succeeded earlier (decision ID, reference "TX-1"), so it was not run again.'

- name: parallel calls execute once
  steps:
    - { run: { count: 4 }, expect: { executions: 1 } }

- name: a denied call does not run
  steps:
    - run: { facts: false }
      expect: { status: denied, executions: 0 }
      text_pattern: "^Denied, and nothing was done[^]*missing_fact[^]*do not look for another way to do it.$"

- name: NotExecuted releases the key
  steps:
    - run: { behavior: decline }
      expect: { status: failed, text: The call failed and had no effect (decision ID). It is safe to try again. }
    - { run: {}, expect: { status: succeeded, executions: 2 } }

- name: any other error keeps the hold
  steps:
    - { run: { behavior: throw }, expect: { status: unknown }, text_pattern: whether it took effect is unknown }
    - { run: {}, expect: { status: duplicate, executions: 1 }, text_pattern: ^Not run again.*is unknown }

- name: a timeout is unknown until the tool finishes
  steps:
    - { run: { behavior: hang, timeout_s: 0.02 }, expect: { status: unknown } }
    - state: unknown
    - finish: true
    - state: succeeded

- name: a review is pending, and runs with new facts after approval
  amount: "2000.00"
  steps:
    - { run: { wait_s: 0.01 }, expect: { status: pending, executions: 0 }, text_pattern: ^Waiting for a person }
    - { run: { wait_s: 60, approve: true }, expect: { status: succeeded, executions: 1, facts_calls: 3 } }

- name: a lost allow is requested again with the same attempt
  steps:
    - fault: { kind: drop response, path: decide, count: 2 }
    - { run: {}, expect: { status: succeeded, executions: 1 } }

- name: a 503 is retried
  steps:
    - fault: { kind: overload, path: decide, count: 2 }
    - { run: {}, expect: { status: succeeded, executions: 1 } }

- name: the key works once after an outage that lost the allow
  steps:
    - fault: { kind: drop response, path: decide }
    - { run: { retry_for_s: 0 }, expect: { error: unavailable, executions: 0 } }
    - fault: null
    - { run: { retry_for_s: 0, count: 2 }, expect: { executions: 1 } }

- name: a web page is no verdict
  steps:
    - fault: { kind: web page, path: decide }
    - { run: {}, expect: { error: bad_answer, executions: 0 } }

- name: an undelivered result is returned, and delivered later
  steps:
    - fault: { kind: drop request, path: result }
    - { run: { retry_for_s: 0 }, expect: { status: succeeded, report_error: 503 } }
    - fault: null
    - state: succeeded

- name: an undelivered result is delivered after the process is killed
  steps:
    - fault: { kind: drop request, path: result }
    - { run: { retry_for_s: 0 }, expect: { status: succeeded, report_error: 503 } }
    - restart: true
    - fault: null
    - { run: {}, expect: { status: duplicate, executions: 0 } }
    - state: succeeded

- name: an invalid ledger reference still settles the hold
  steps:
    - { run: { ledger_ref: x, ledger_ref_length: 300 }, expect: { status: succeeded, report_error: 400 } }
    - state: succeeded

- name: invalid input is no verdict
  steps:
    - { run: { credential: "" }, expect: { error: no_credential } }
    - { run: { credential: x }, expect: { error_status: 401 } }
    - { run: { nan: true }, expect: { error: invalid_number, executions: 0 } }

- name: a traceparent is passed on only if it is well formed
  steps:
    - run: { traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01 }
      traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
    - { run: { traceparent: "a\r\nb" }, expect: { status: duplicate }, traceparent: null }

- name: a credential provider issues one credential for parallel calls
  steps:
    - { run: { provider_ttl_s: 900, count: 3 }, expect: { executions: 1 }, credential_requests: 1 }

- name: each item of a batch has its own result
  batch_size: 2
  steps:
    - run: { items: [{ status: succeeded, ledger_ref: TX-1 }, { status: failed }] }
      expect:
        status: succeeded
        text: |-
          The batch ran, but these items did not succeed (decision ID):
          - item 1: failed
          Only a failed item may be sent again, in a new call.
    - stored_items: [{ state: succeeded, ledger_ref: TX-1 }, { state: failed }]

- name: a returned payment is not executed again under its key
  steps:
    - { run: {}, expect: { status: succeeded } }
    - result: returned
    - { run: {}, expect: { status: duplicate, executions: 1 }, text_pattern: the bank returned the money }
