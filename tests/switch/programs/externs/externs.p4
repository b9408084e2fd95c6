/* Meters, digests, action profiles, value sets, time-outs and registers, picked by a command. */
#include <core.p4>
#include <v1model.p4>

enum bit<8> Op {
    PACKETS = 0, BYTES = 1, POLICED = 2, PROFILE = 3, SELECTOR = 4, SHARED = 5, LEARN = 6,
    AGE = 7, REGISTER = 8, PARSED = 9, MIXED = 10
}

header ethernet_t { bit<96> macs; bit<16> type; }
header command_t { Op op; bit<4> nibble; bit<12> small; bit<32> word; bit<80> wide; }
header answer_t { bit<64> value; bit<56> path; }
struct headers_t { ethernet_t ethernet; command_t command; answer_t answer; }
struct learnt_t { bit<80> wide; bit<9> port; bit<12> small; }
struct pair_t { @match(ternary) bit<12> small; @match(range) bit<32> word; @match(lpm) bit<80> wide; }
struct metadata_t { learnt_t learnt; bit<2> colour; }

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t std) {
    value_set<bit<4>>(4) nibbles;
    value_set<pair_t>(4) triples;
    state start {
        packet.extract(hdr.ethernet);
        packet.extract(hdr.command);
        packet.extract(hdr.answer);
        transition select(hdr.command.op) { Op.PARSED: by_nibble; default: accept; }
    }
    state by_nibble { transition select(hdr.command.nibble) { nibbles: one; default: by_triple; } }
    state by_triple {
        transition select(hdr.command.small, hdr.command.word, hdr.command.wide) {
            triples: two;
            default: accept;
        }
    }
    state one { hdr.answer.value = 1; transition accept; }
    state two { hdr.answer.value = 2; transition accept; }
}

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    meter(4, MeterType.packets) by_packets;
    meter(4, MeterType.bytes) by_bytes;
    direct_meter<bit<2>>(MeterType.packets) policer;
    direct_counter(CounterType.packets_and_bytes) policed_hits;
    counter(4, CounterType.packets_and_bytes) commands;
    action_profile(8) hops;
    @max_group_size(12) action_selector(HashAlgorithm.crc16, 16, 14) paths;
    register<bit<32>>(4) totals;
    register<int<12>>(2) signs;

    action answer(bit<64> value) { hdr.answer.value = value; }
    action answer_twice(bit<32> high, bit<12> low) { hdr.answer.value = high ++ 20w0 ++ low; }
    action police() { policer.read(meta.colour); }

    table policed {
        key = { hdr.command.word : exact; }
        actions = { police; NoAction; }
        meters = policer;
        counters = policed_hits;
    }
    table by_profile {
        key = { hdr.command.word : exact; }
        actions = { answer; answer_twice; }
        implementation = hops;
    }
    table by_selector {
        key = { hdr.command.word : lpm; hdr.command.wide : selector; hdr.command.small : selector; }
        actions = { answer; answer_twice; }
        implementation = paths;
    }
    table by_same_selector {
        key = { hdr.command.nibble : exact; hdr.command.wide : selector; hdr.command.small : selector; }
        actions = { answer; answer_twice; }
        implementation = paths;
    }
    table ageing {
        key = { hdr.command.word : exact; }
        actions = { answer; NoAction; }
        support_timeout = true;
        size = 4;
    }
    table mixed {
        key = { hdr.command.word : ternary; hdr.command.small : range; hdr.command.nibble : optional; }
        actions = { answer; @tableonly answer_twice; @defaultonly NoAction; }
    }

    apply {
        bit<32> index = (bit<32>) hdr.command.nibble[1:0];
        std.egress_spec = 1;
        commands.count(index);
        if (hdr.command.op == Op.PACKETS) {
            by_packets.execute_meter(index, hdr.answer.value);
        } else if (hdr.command.op == Op.BYTES) {
            by_bytes.execute_meter(index, hdr.answer.value);
        } else if (hdr.command.op == Op.POLICED) {
            meta.colour = 3;
            policed.apply();
            hdr.answer.value = (bit<64>) meta.colour;
        } else if (hdr.command.op == Op.PROFILE) {
            switch (by_profile.apply().action_run) {
                answer_twice: { hdr.answer.path = 2; }
                default: { hdr.answer.path = 3; }
            }
        } else if (hdr.command.op == Op.SELECTOR) {
            if (by_selector.apply().hit) { hdr.answer.path = 1; } else { hdr.answer.path = 4; }
        } else if (hdr.command.op == Op.SHARED) {
            by_same_selector.apply();
            hdr.answer.path = 5;
        } else if (hdr.command.op == Op.LEARN) {
            meta.learnt = { hdr.command.wide, std.ingress_port, hdr.command.small };
            digest(1, meta.learnt);
        } else if (hdr.command.op == Op.AGE) {
            ageing.apply();
        } else if (hdr.command.op == Op.MIXED) {
            mixed.apply();
        } else if (hdr.command.op == Op.REGISTER) {
            bit<32> total;
            int<12> sign;
            totals.read(total, index);
            totals.write(index, total + hdr.command.word);
            signs.read(sign, 0);
            hdr.answer.value = (bit<32>) (int<32>) sign ++ total;
        }
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }
control Sum(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Emit(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
V1Switch(Parse(), Sum(), In(), Out(), Sum(), Emit()) main;
