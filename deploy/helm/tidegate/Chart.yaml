apiVersion: v2
name: tidegate
description: An edge API gateway that says why
type: application
version: 0.1.0
appVersion: devel
kubeVersion: ">=1.26.0-0"
home: https://github.com/tidegate/tidegate
