#!/usr/bin/env bash
# Installs and upgrades the Helm chart on a real Kubernetes API server, in a namespace that enforces the "restricted" pod
# security level. The server listens on loopback and has no node, so no pod runs.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools="$root/.cache/tools/kubernetes"
[ -x "$tools/bin/kube-apiserver" ] ||
  micromamba create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge kubernetes-server kubernetes-client etcd
export PATH="$root/.cache/bin:$tools/bin:$PATH"

scratch=$(mktemp -d)
trap 'kill -9 $(jobs -p) 2>/dev/null; wait 2>/dev/null; rm -rf "$scratch"' EXIT
cd "$scratch"
find_free_port() {
  node -e 'const server = net.createServer().listen(0, "127.0.0.1", () => { console.log(`${server.address().port}`); server.close(); })'
}
etcd_url="http://127.0.0.1:$(find_free_port)"
api_port=$(find_free_port)
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
openssl genrsa -out service-account.key 2048 2>/dev/null

etcd --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
  --listen-peer-urls "http://127.0.0.1:$(find_free_port)" >etcd.log 2>&1 &
kube-apiserver --etcd-servers "$etcd_url" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$api_port" \
  --endpoint-reconciler-type none --cert-dir certs --token-auth-file tokens.csv --service-account-issuer https://localhost \
  --service-account-key-file service-account.key --service-account-signing-key-file service-account.key >api.log 2>&1 &

export KUBECONFIG="$scratch/kubeconfig"
kubectl config set-cluster local --server "https://127.0.0.1:$api_port" --certificate-authority certs/apiserver.crt >/dev/null
kubectl config set-credentials admin --token "$token" >/dev/null
kubectl config set-context local --cluster local --user admin --namespace warden >/dev/null
kubectl config use-context local >/dev/null
for _ in $(seq 120); do kubectl get --raw /readyz >/dev/null 2>&1 && break || sleep 1; done

kubectl create namespace warden
kubectl label namespace warden pod-security.kubernetes.io/{enforce,warn}=restricted
kubectl apply --filename - <<'CRD'
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: servicemonitors.monitoring.coreos.com }
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: { kind: ServiceMonitor, plural: servicemonitors }
  versions:
    - name: v1
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
CRD
kubectl wait --for condition=established crd/servicemonitors.monitoring.coreos.com

chart=("warden" "$root/deploy/helm/warden" --set kafka.brokers=kafka:9092 --set serviceMonitor.enabled=true)
# A violation of the pod security level is a warning for a Deployment or a Job. This also checks the migration hook.
helm template "${chart[@]}" | kubectl apply --dry-run=server --validate=strict --warnings-as-errors --filename -
helm install "${chart[@]}" --no-hooks
helm upgrade "${chart[@]}" --no-hooks --set api.replicas=3
