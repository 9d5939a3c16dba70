apiVersion: v2
name: warden
description: A policy gate between AI agents and the systems that move money
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
