# An example. The daemon needs `[http]` in its config, and the rules need the job to be named delaycast.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: delaycast
    static_configs:
      - targets: ["127.0.0.1:9437"]
