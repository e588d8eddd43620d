apiVersion: v2
name: arguendo
description: One party of an Arguendo study, either a site's agent or the coordinator
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
