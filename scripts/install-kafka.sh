#!/usr/bin/env bash
# Fetches Apache Kafka's own jars by Maven into .cache/kafka, for tests and benchmarks on a machine without Docker.
set -euo pipefail

version=4.4.0
cache="$(cd "$(dirname "$0")/.." && pwd)/.cache/kafka"
[ "$(cat "$cache/version" 2>/dev/null)" = "$version" ] && exit 0

for tool in java mvn; do
  if ! command -v "$tool" >/dev/null; then
    echo "Running Kafka without Docker needs Java 17 or later and Maven, and '$tool' is not on PATH." >&2
    echo "On Debian or Ubuntu: apt-get install default-jre-headless maven" >&2
    exit 1
  fi
done

rm -rf "$cache"
mkdir -p "$cache"
cat >"$cache/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>warden</groupId>
  <artifactId>kafka</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>$version</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
POM
echo "Fetching Apache Kafka $version" >&2
mvn --batch-mode --quiet --file "$cache/pom.xml" \
  org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$cache/libs" >&2
echo "$version" >"$cache/version"
