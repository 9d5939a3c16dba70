package warden.payments_test

import data.warden.fixtures_test as f

test_the_payee_must_match_the_reference if {
	f.check_call(f.invoiced, {"payment": {"reference_payee": "FR14"}}) == {"deny reference_payee_mismatch"}
}

test_the_currency_must_match_the_reference if {
	f.check_call(f.invoiced, {"facts": {"reference": {"currency": "USD"}}}) == set()
	f.check_call(f.invoiced, {"facts": {"reference": {"currency": "EUR"}}}) == {"deny reference_currency_mismatch"}
	f.check_call(f.invoiced, {"facts": {"reference": {"currency": 840}}}) == {"deny reference_currency_mismatch"}
}

test_payments_stay_within_the_total if {
	f.check_call(f.invoiced, {"usage": {"payment": {"reference_paid": 1}}}) == {"deny reference_total_exceeded"}
}

test_a_duplicate_is_reviewed_and_the_total_is_enforced_on_redemption if {
	repeat := object.union(f.invoiced, {"usage": {"payment": {"reference_paid": 42000, "duplicate_of": "d1"}}})
	f.check_call(repeat, {}) == {"review duplicate_payment d1"}
	f.check_call(repeat, {"approved": true}) == {"review duplicate_payment d1", "deny reference_total_exceeded"}
	f.check_under(f.set_action("duplicate", "off"), repeat, {}) == {"deny reference_total_exceeded"}
}

test_the_payee_may_be_another_spelling_of_the_account if {
	respelled := {"payment": {"reference_payee": "FR14"}, "usage": {"payment": {"reference_payee_matches": true}}}
	f.check_call(f.invoiced, respelled) == set()
}

test_an_uncertain_match_is_reviewed_unless_it_is_reported_as_a_duplicate if {
	reused := object.union(f.invoiced, {"usage": {"payment": {"reference_conflict": "d1"}}})
	f.check_call(reused, {}) == {"review reference_reused d1"}

	duplicate := {"usage": {"payment": {"duplicate_of": "d1"}}}
	f.check_call(reused, duplicate) == {"review duplicate_payment d1"}
	f.check_under(f.set_action("duplicate", "off"), reused, duplicate) == {"review reference_reused d1"}
}
