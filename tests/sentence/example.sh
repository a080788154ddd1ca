#!/usr/bin/env bash
# example.sh BIN_FOLDER FIXTURES: follows the README of examples/sentence, with a tiny model.
set -euo pipefail
PATH=$1:$PATH
fixtures=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

encode() {
    sentence-encode "$fixtures/vocab.txt" model.qplan
}

sentence-samples "$fixtures/vocab.txt" samples <"$fixtures/sentences.txt"
for file in samples/input_ids/*.npy; do
    od -An -v -j128 -td8 "$file" | xargs
done | diff - "$fixtures/ids.txt" || fail "the ids are not those of the reference tokenizer"

qrt compile "$fixtures/model.onnx" -o model.qplan \
    --data input_ids=samples/input_ids --data attention_mask=samples/attention_mask
encode <"$fixtures/sentences.txt" >batched.txt
paste batched.txt "$fixtures/embeddings.txt" | awk '{
    cosine = 0
    for (i = 1; i <= 32; i++) cosine += $i * $(i + 32)
    if (NF != 64 || cosine < 0.99) { print "line " NR " has a cosine of " cosine; exit 1 }
}' || fail "the embeddings are not those of fp32"

while IFS= read -r line; do
    encode <<<"$line"
done <"$fixtures/sentences.txt" | diff - batched.txt || fail "a sentence depends on its batch"

for end in '\r' '\r\n'; do
    awk -v ORS="$end" 1 "$fixtures/vocab.txt" >vocab.txt
    awk -v ORS="$end" 1 "$fixtures/sentences.txt" >sentences.txt
    sentence-encode vocab.txt model.qplan <sentences.txt | diff - batched.txt ||
        fail "lines that end in $end are misread"
    rm -rf again
    sentence-samples vocab.txt again <sentences.txt
    diff -r samples again || fail "lines that end in $end give other samples"
done

! printf 'caf\xe9\n' | encode 2>error.txt || fail "Latin-1 was taken"
grep -q 'not UTF-8' error.txt || fail "Latin-1 was not named"
