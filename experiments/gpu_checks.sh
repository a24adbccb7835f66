#!/usr/bin/env bash
# Every measurement that needs a GPU, one process at a time: gpu_checks.sh WORKDIR
# It needs the extras `cuda` and `torch`, and the datasets `casia_b/gei`,
# `casia_b/silhouettes` and `kinect_views`.
set -euo pipefail
out=${1:?Give a folder for the runs.}
mkdir -p "$out"

timed_run() {
    local name=$1 started=$SECONDS
    shift
    gaitjax train --workdir="$out/$name" "$@"
    echo "$name: $((SECONDS - started)) s" | tee -a "$out/times.txt"
}

gaitjax benchmark | tee "$out/benchmark.txt"
# The second seed reuses the first one's compilation.
for seed in 0 1; do
    timed_run "gaitgraph_$seed" --config=gaitgraph --config.dataset=kinect_views \
        --config.steps=5200 --config.seed=$seed
    timed_run "slack_gan_$seed" --config=slack_gan --config.dataset=casia_b --config.seed=$seed
done
for config in slack_gan_plus gei_best silhouette_best gaitset; do
    timed_run $config --config=$config --config.dataset=casia_b
done
gaitjax report "$out" --out="$out/report.html"
