package warden.controls_test

import data.warden.fixtures_test as f

_create_path_policy(root) := f.set_tool("read", {"paths": [{"arg": "/file", "roots": [root]}]})

_check_paths(root, paths) := f.check_under(_create_path_policy(root), f.read, paths)

test_a_root_and_what_is_below_it_are_allowed if {
	_check_paths("/data", {"paths": [{"rule": 0, "path": "/data"}, {"rule": 0, "path": "/data/a/b"}]}) == set()
	_check_paths("/", {"paths": [{"rule": 0, "path": "/etc"}]}) == set()
}

test_other_paths_are_denied if {
	every parsed in [{"path": "/data-old/a"}, {"path": "/"}, {"path": "", "problem": "is not text"}, {}] {
		_check_paths("/data", {"paths": [object.union(parsed, {"rule": 0})]}) == {"deny path_not_allowed /file"}
	}
}

test_unparsed_paths_are_denied if {
	_check_paths("/data", {}) == {"deny malformed_input"}
	_check_paths("/data", {"paths": [{"path": "/etc"}]}) == {"deny malformed_input"}
}
