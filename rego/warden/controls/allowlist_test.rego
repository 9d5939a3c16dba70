package warden.controls_test

import data.warden.fixtures_test as f

test_an_unlisted_tool_is_denied if {
	f.check_call(f.read, {"tool": "shell"}) == {"deny unknown_tool"}
	f.evaluate_call(object.union(f.read, {"tool": "shell"}), {}).grant == false
}
