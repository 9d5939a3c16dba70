package warden.payments_test

import data.warden.fixtures_test as f

test_a_repeat_names_the_first_decision if {
	repeat := {"usage": {"payment": {"duplicate_of": "d1"}}}
	f.check_call(f.payment, repeat) == {"review duplicate_payment d1"}
	f.check_under(f.set_action("duplicate", "deny"), f.payment, repeat) == {"deny duplicate_payment d1"}
}
