webhooks:
  pager:
    url: ${PAGER_URL}
    secret: whsec_cEiZOT4tWDLVXhHOFkZ+bQZgYob16tunh5IdbjMVs+t+
    topics: [agent.degraded, stop.created]
