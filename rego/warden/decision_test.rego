package warden_test

import data.warden.fixtures_test as f

test_allowed_calls_have_a_grant_and_no_reasons if {
	every call in [f.read, f.payment, f.invoiced] {
		f.evaluate_call(call, {}) == {"grant": true, "deny": set(), "review": set()}
	}
}

test_an_empty_input_has_no_grant if {
	f.evaluate_call({}, {}).grant == false
}

test_an_unknown_action_denies if {
	changes := {"usage": {"payment": {"payee_changed": true}}}
	f.check_under(f.set_action("payee_changed", "warn"), f.payment, changes) == {"deny payee_changed"}
}

test_custom_rules_add_reasons if {
	custom := {"hours": {"deny": {{"code": "closed", "message": "Closed.", "ref": 7}}, "review": {"Look at it."}}}
	f.evaluate_call(f.read, {"custom": custom}) == {
		"grant": true,
		"deny": {{"code": "closed", "message": "Closed.", "ref": "7"}},
		"review": {{"code": "hours", "message": "Look at it."}},
	}
}

test_a_malformed_custom_reason_still_denies if {
	every reason in [1, null, false, {}, {"code": 5}, {"code": "budget_exceeded"}] {
		f.check_under({"custom": {"hours": {"deny": {reason}}}}, f.read, {}) == {"deny hours"}
	}
}
