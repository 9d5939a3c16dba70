package warden.controls_test

import data.warden.fixtures_test as f

test_the_cap_counts_this_call if {
	f.check_call(f.read, {"usage": {"calls": 599}}) == set()
	f.check_call(f.read, {"usage": {"calls": 600}}) == {"deny call_cap_exceeded"}
}
