#!/usr/bin/env bash
# Every measurement that needs a GPU, one process at a time: gpu_checks.sh WORKDIR [STAGE...]
# The most telling stage comes first. Each ends after nine minutes, and a training then resumes
# when its stage is run again. It needs the extras `cuda13` and `torch`, and for the trainings the
# datasets `casia_b/gei`, `casia_b/silhouettes` and `kinect_views`.
# SMALL=1 tries the stages on a CPU, with small batches of synthetic walkers.
set -euo pipefail
out=${1:?Give a folder for the runs.}
shift
mkdir -p "$out"

timed() {
    local name=$1 started=$SECONDS
    shift
    timeout 540 gaitjax "$@" | tee "$out/$name.txt"
    echo "$name: $((SECONDS - started)) s" | tee -a "$out/times.txt"
}

benchmarks=(resgcn gan embed gaitset gaitset_embed gaitpart gaitbase silhouette_embed csp_xbn)
# A second seed reuses the first one's compilation.
trainings=(gaitgraph:0 gaitgraph:1 slack_gan:0 slack_gan:1 slack_gan_plus:0 gei_best:0
    silhouette_best:0 gaitset:0)
(($#)) || set -- "${benchmarks[@]:0:2}" "${trainings[@]:0:4}" "${benchmarks[@]:2}" "${trainings[@]:4}"

for stage; do
    case $stage in
    gaitgraph:*) data=(--config.dataset=kinect_views) ;;
    *:*) data=(--config.dataset=casia_b) ;;
    *)
        timed "$stage" benchmark --work "$stage" ${SMALL:+--batch 4 --contenders gaitjax eager}
        continue
        ;;
    esac
    [ -z "${SMALL:-}" ] || data=(--config.dataset=synthetic --config.steps=2 --config.batch_size=32
        --config.model.width=16)
    name=${stage/:/_}
    timed "$name" train --config="${stage%:*}" --config.seed="${stage#*:}" "${data[@]}" \
        --workdir="$out/$name"
done
[ -z "${name:-}" ] || gaitjax report "$out" --out="$out/report.html"
