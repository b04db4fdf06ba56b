domain: mesh
descriptors:
  - key: remote_address
    rate_limit: { unit: minute, requests_per_unit: 1200 }
  - key: caller
    rate_limit: { unit: minute, requests_per_unit: 1200 }
