package warden.payments

import data.warden.call

review contains {
	"code": "approval_required",
	"message": $"{input.payment.text} is above {threshold.text}, so a person must approve it.",
} if {
	threshold := call.tool.approval_above[input.payment.currency]
	input.payment.minor > threshold.minor
}

review contains {
	"code": "approval_required",
	"message": $"The policy has no threshold in {input.payment.currency}, so a person must approve this payment.",
} if {
	call.tool.approval_above
	not call.tool.approval_above[input.payment.currency]
	not input.payment.problem
}

review contains {
	"code": "approval_required",
	"message": $"The batch totals {input.batch.total.text}, which is above {threshold.text}, so a person must approve it.",
	"ref": "total",
} if {
	input.batch.count > 1
	threshold := call.tool.approval_above[input.payment.currency]
	input.batch.total.minor > threshold.minor
}
