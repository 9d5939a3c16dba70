package warden.controls

import data.warden.call

review contains {
	"code": "high_impact",
	"message": $"{input.tool} is a high-impact tool, so a person must approve every call.",
} if {
	call.tool.tier == "high_impact"
}

review contains {
	"code": "agent_degraded",
	"message": "This agent exceeded a budget. Until it is restored, a person must approve each of its writes.",
} if {
	input.usage.degraded == true
	call.writes
}
