package warden.payments_test

import data.warden.fixtures_test as f

test_payments_in_flight_count_against_funds if {
	f.check_call(f.payment, {"usage": {"payment": {"in_flight": 2458000}}}) == set()
	f.check_call(f.payment, {"usage": {"payment": {"in_flight": 2458001}}}) == {"deny insufficient_funds"}
}

test_an_overdraft_can_go_to_review if {
	overdrawn := {"payment": {"cleared": -1}}
	f.check_under(f.set_action("cleared_funds", "review"), f.payment, overdrawn) == {"review insufficient_funds"}
}
