package warden.payments_test

import data.warden.fixtures_test as f

_create_match(id, exact) := {"payment": {"matches": [{"list": "ofac", "id": id, "name": "ACME", "exact": exact}]}}

_create_clearance(payee) := {"clearances": [{"payee": payee, "list": "ofac", "entry": "7"}]}

test_any_listed_identifier_denies_whatever_is_cleared if {
	reasons := f.check_under(_create_clearance("DE89"), f.payment, {"payment": {"identifiers": ["DE89", "GB33"]}})
	reasons == {"deny payee_blocked ofac:7"}
}

test_a_non_string_identifier_is_denied if {
	f.check_call(f.payment, {"payment": {"identifiers": ["DE89", null]}}) == {"deny malformed_input"}
}

test_an_exact_name_denies_and_a_near_one_reviews if {
	f.check_call(f.payment, _create_match("7", true)) == {"deny payee_listed ofac:7"}
	f.check_call(f.payment, _create_match("7", null)) == {"deny payee_listed ofac:7"}
	f.check_call(f.payment, _create_match("7", false)) == {"review payee_near_match ofac:7"}
}

test_attributes_do_not_change_the_outcome_of_a_match if {
	match := {"list": "ofac", "id": "7", "name": "ACME", "exact": false, "agreements": ["kind"], "conflicts": ["country"]}
	f.check_call(f.payment, {"payment": {"matches": [match]}}) == {"review payee_near_match ofac:7"}
}

test_a_clearance_is_for_one_payee_and_one_entry if {
	f.check_under(_create_clearance("DE89"), f.payment, _create_match("7", true)) == set()
	f.check_under(_create_clearance("DE89"), f.payment, _create_match("7", false)) == set()
	f.check_under(_create_clearance("DE89"), f.payment, _create_match("8", false)) == {"review payee_near_match ofac:8"}
	f.check_under(_create_clearance("FR14"), f.payment, _create_match("7", true)) == {"deny payee_listed ofac:7"}
}

test_a_clearance_applies_only_to_the_paid_account if {
	call := object.union(f.payment, {"payment": {"identifiers": ["FR14", "DE89"]}})
	f.check_under(_create_clearance("DE89"), call, _create_match("7", true)) == {"deny payee_listed ofac:7"}
}
