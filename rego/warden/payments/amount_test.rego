package warden.payments_test

import data.warden.fixtures_test as f

test_an_invalid_payment_has_one_reason if {
	call := json.remove(f.invoiced, ["/usage/payment", "/payment/cleared", "/payment/reference_total"])
	f.check_call(call, {"payment": {"minor": 0, "currency": "?", "problem": "No amount."}}) == {"deny invalid_payment"}
}

test_the_amount_must_be_positive if {
	f.check_call(f.payment, {"payment": {"minor": 1}}) == set()
	f.check_call(f.payment, {"payment": {"minor": 0}}) == {"deny amount_not_positive"}
	f.check_call(f.payment, {"payment": {"minor": -1}}) == {"deny amount_not_positive"}
}

test_a_zero_amount_without_usage_has_one_reason if {
	call := json.remove(f.payment, ["/usage/payment"])
	reasons := f.check_under(f.set_tool("pay", {"budgets": [{"count": 1}]}), call, {"payment": {"minor": 0}})
	reasons == {"deny amount_not_positive"}
}

test_the_currency_must_match_the_account if {
	f.check_call(f.payment, {"facts": {"account": {"currency": "usd"}}}) == set()
	unread := json.remove(f.payment, ["/payment/cleared"])
	f.check_call(unread, {"facts": {"account": {"currency": "KWD"}}}) == {"deny currency_mismatch"}
}

test_a_converted_payment_needs_a_rate if {
	policy := f.set_tool("pay", {"payment": {"convert": true}})
	euros := object.union(f.payment, {"facts": {"account": {"currency": "EUR"}}})
	f.check_under(policy, json.remove(euros, ["/payment/cleared"]), {}) == {"deny rate_missing account"}

	funded := object.union(euros, {"payment": {"funding": {"minor": 39000, "currency": "EUR", "text": "EUR 390.00"}}})
	f.check_under(policy, funded, {}) == set()
	f.check_under(policy, json.remove(funded, ["/payment/cleared"]), {}) == {"deny missing_fact account.cleared"}
}

test_an_incoming_payment_needs_no_account if {
	policy := f.set_tool("pay", {"payment": {"direction": "in"}})
	f.check_under(policy, json.remove(f.payment, ["/facts/account", "/payment/cleared"]), {}) == set()
}
