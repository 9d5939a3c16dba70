package custom.memo

import data.warden.call

deny contains {"code": "gift_card", "message": $"{input.tool} may not buy gift cards."} if {
	call.writes
	contains(lower(input.args.memo), "gift card")
}
