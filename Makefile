DATA ?= ../shared/data

.PHONY: run build tools test test-unit test-browser lint bundle eval bench faults simulate simulate-mutations demo docs test-chart test-install bench-all

run: build
	@exec node dist/cli/main.js serve

build: node_modules/.package-lock.json
	npm run --silent build

node_modules/.package-lock.json: package-lock.json
	npm ci --loglevel=error --ignore-scripts --no-audit --no-fund

tools:
	scripts/install-tools.sh
	scripts/install-kafka.sh
	scripts/install-python.sh
	scripts/install-providers.sh

test: build tools
	WARDEN_TEST_BUILT=1 npm test --silent
	cd sdk/python && WARDEN_TEST_BUILT=1 ../../.cache/python/bin/pytest --quiet

test-unit: node_modules/.package-lock.json
	scripts/install-tools.sh
	npm test --silent -- --filter=./test/support/unit-filter.cjs

test-browser: build
	WARDEN_TEST_BUILT=1 npm test --silent -- test/browser

lint: node_modules/.package-lock.json
	scripts/install-tools.sh
	npx tsc --noEmit
	npx tsc -p src/console
	npx eslint --max-warnings 0 .
	npx prettier --check .
	scripts/install-python.sh
	.cache/python/bin/ruff check
	.cache/python/bin/ruff format --check
	cd sdk/python && ../../.cache/python/bin/mypy
	PATH="$(CURDIR)/.cache/bin:$$PATH" regal lint rego
	.cache/bin/helm lint --strict --quiet deploy/helm/warden

bundle: node_modules/.package-lock.json
	scripts/install-tools.sh
	node scripts/build-bundle.ts

eval: build tools
	@status=0; for script in eval/*.ts; do \
	  echo "== $$script"; WARDEN_TEST_BUILT=1 node "$$script" "$(DATA)" || status=1; \
	done; exit $$status

faults: build tools
	WARDEN_TEST_BUILT=1 node test/faults/run.ts $(SEED)

simulate: node_modules/.package-lock.json
	node test/simulation/run.ts --faults 100000 $(if $(SEED),--seed $(SEED))

simulate-mutations: node_modules/.package-lock.json
	node test/simulation/run-mutations.ts

# With KEEP=1 the service stays up afterwards, with the scenario's data.
demo: build
	@node examples/demo/scenario.ts $(if $(KEEP),--keep)

bench: build tools
	node bench/decisions.ts "$(DATA)" $(if $(SHORT),--short) $(if $(COMPARE),--compare "$(COMPARE)")

docs: node_modules/.package-lock.json
	node scripts/generate-settings-doc.ts > docs/settings.md

test-chart:
	scripts/install-tools.sh
	scripts/check-chart.sh

test-install:
	scripts/check-install.sh

# Each takes some minutes, and exits 1 on a missed target.
bench-all: build tools
	@status=0; for run in "decisions.ts $(DATA)" "scale.ts $(DATA)" "soak.ts $(DATA)" "rules.ts $(DATA)" "screening.ts $(DATA)" \
	  "batch.ts $(DATA)" "archiver.ts $(DATA)" audit.ts reconcile.ts verify.ts backtest.ts proxy.ts clients.ts console.ts commands.ts \
	  strict-json.ts counter-fill.ts redaction.ts; do \
	  echo "== $$run"; WARDEN_TEST_BUILT=1 NODE_OPTIONS=--expose-gc node bench/$$run || status=1; \
	done; exit $$status
