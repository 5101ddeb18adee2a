# The server's settings: kernelgate serve --config config.yml
# Every value here is the default. The App's id, key and webhook secret come from the environment, or from what
# `kernelgate setup` saved in data_dir. A repository's own policy is its .github/kernelgate.yml.

# Git mirrors and the SQLite database. KERNELGATE_DATA_DIR overrides it.
data_dir: data

# For several machines, share PostgreSQL. KERNELGATE_DATABASE_URL overrides it, and keeps a password out of this file.
# database: postgresql://kernelgate@db.example.com/kernelgate

# Where people reach this server, for evidence links. By default, where GitHub sends the App's webhooks.
# KERNELGATE_PUBLIC_URL overrides it.
# public_url: https://kernelgate.example.com

log_level: info

# How often to catch up on missed deliveries and trim the disk.
upkeep_seconds: 600

# How long a server or worker may show no sign of life before the others take over its work.
takeover_seconds: 60

limits:
  rebenches_per_hour: 6   # for one pull request
  reviews_at_once: 2      # in each server process; more than it has cores slows the answers to webhooks
  review_seconds: 600     # a static review that takes longer is stopped, and its check fails
  review_memory_mb: 4096  # and so is one that needs more memory
  mirrors_mb: 20480       # past this, the least recently used mirrors are removed
  evidence_mb: 1024       # past this, the oldest evidence pages are removed

# Where pull requests' code runs, always contained. `kernelgate doctor` checks each one; see docs/runners.md.
runners:
  local:
    backend: local
  # h100:
  #   backend: ssh
  #   host: kernelgate@gpu1.example.com
  # cluster:
  #   backend: slurm
  #   gres: gpu:b200:1

# The nightly audit of each repository; see docs/audit.md.
audit:
  enabled: true
  cron: "0 3 * * *"
  timezone: UTC
  gpu_minutes: 30         # the most that one audit spends on measuring drift

# The policy of a repository that has no .github/kernelgate.yml; see docs/configuration.md.
default_policy:
  mode: enforce           # or advisory, which comments without blocking
  approve: reproduced     # or always, never
