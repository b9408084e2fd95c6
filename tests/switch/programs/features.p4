/* One of each v1model construct, picked by a command after an Ethernet header. */
#include <core.p4>
#include <v1model.p4>

const bit<9> CPU_PORT = 255;
const bit<8> KEPT = 1;

enum bit<8> Op {
    FORWARD = 0, EXACT = 1, LPM = 2, MASKED = 3, CONSTANT = 4, HASH = 5, TALLY = 6, ADD_LANES = 7,
    MULTICAST = 8, CLONE_IN = 9, CLONE_OUT = 10, RESUBMIT = 11, RECIRCULATE = 12, TRUNCATE = 13,
    PUSH = 14, POP = 15, INDEX = 16, OPTIONS = 17, LOOP = 18, EXIT = 19, PUNT = 20,
    RANDOM = 21, CLOCK = 22, QUEUE = 23, ASSERT = 24
}

@controller_header("packet_out") header packet_out_t { bit<9> port; bit<7> pad; }
@controller_header("packet_in") header packet_in_t { bit<9> port; bit<7> op; }
header ethernet_t { bit<96> macs; bit<16> type; }
header command_t { Op op; bit<4> nibble; bit<12> small; bit<32> word; bit<80> wide; }
header answer_t {
    bit<64> value; bit<4> error_code; bit<1> bad_sum; bit<3> instance; bit<16> rid; bit<16> length;
    bit<8> kept; bit<8> lost;
}
header label_t { bit<7> value; bit<1> last; }
header options_t { bit<16> sum; varbit<96> data; bit<8> after; }
header lanes_t { bit<2048> value; }

struct headers_t {
    packet_out_t packet_out; packet_in_t packet_in; ethernet_t ethernet; command_t command;
    answer_t answer; label_t[4] labels; options_t options; lanes_t lanes;
}
struct metadata_t { @field_list(KEPT) bit<8> kept; bit<8> lost; }

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t std) {
    state start { transition select(std.ingress_port) { CPU_PORT: from_cpu; default: command; } }
    state from_cpu { packet.extract(hdr.packet_out); transition accept; }
    state command {
        packet.extract(hdr.ethernet);
        packet.extract(hdr.command);
        packet.extract(hdr.answer);
        transition select(hdr.command.op) {
            Op.PUSH: label; Op.POP: label; Op.INDEX: label;
            Op.OPTIONS: options;
            Op.ADD_LANES: lanes;
            default: accept;
        }
    }
    state label {
        packet.extract(hdr.labels.next);
        transition select(hdr.labels.last.last) { 0: label; default: accept; }
    }
    state options { packet.extract(hdr.options, (bit<32>) hdr.command.nibble * 8); transition accept; }
    state lanes { packet.extract(hdr.lanes); transition accept; }
}

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum_with_payload(hdr.options.isValid(), {hdr.command.word, hdr.options.data},
                                     hdr.options.sum, HashAlgorithm.csum16);
    }
}

#define TWICE(x) ((x) ++ (x))
const bit<128> SIGNS_128 = TWICE(TWICE(32w0x80000000));
const bit<2048> SIGNS = TWICE(TWICE(TWICE(TWICE(SIGNS_128))));
#define HASH_CASE(number, algorithm) number: { \
    hash(hdr.answer.value, HashAlgorithm.algorithm, 64w0, \
         {hdr.command.small, hdr.command.word[6:0], hdr.command.wide, hdr.command.nibble}, \
         64w0xFFFFFFFFFFFFFFFF); }

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    counter(16, CounterType.packets_and_bytes) by_nibble;
    direct_counter(CounterType.packets_and_bytes) by_entry;
    register<bit<32>>(1) left;
    register<bit<32>>(1) right;
    register<bit<2048>>(4) sums;

    action answer(bit<64> value) { hdr.answer.value = value; }
    action answer_twice(bit<32> high, bit<32> low) { hdr.answer.value = high ++ low; }
    // In an action, since p4c leaves a loop in an apply block out of the JSON.
    action spin() {
        for (bit<12> i = 0; i < hdr.command.small; i = i + 1) {
            hdr.answer.value = hdr.answer.value * 3 + (bit<64>) i;
        }
    }
    action drop() { mark_to_drop(std); }

    table by_word {
        key = { hdr.command.word : exact; }
        actions = { answer; answer_twice; @tableonly drop; @defaultonly NoAction; }
        counters = by_entry;
        size = 8;
    }
    table by_prefix {
        key = { hdr.command.nibble : exact; hdr.command.wide : lpm; }
        actions = { answer; }
        const default_action = answer(0);
    }
    table by_mask {
        key = { hdr.command.wide : ternary; hdr.command.small : range; hdr.command.nibble : optional; }
        actions = { answer; }
        default_action = answer(0);
    }
    table by_constant {
        key = { hdr.command.small : ternary; }
        actions = { answer; }
        const entries = { 3 &&& 3: answer(3); 1 &&& 1: answer(1); }
        default_action = answer(0);
    }

    apply {
        std.egress_spec = 1;
        if (hdr.packet_out.isValid()) {
            std.egress_spec = hdr.packet_out.port;
            hdr.packet_out.setInvalid();
        }
        if (!hdr.answer.isValid()) {
            exit;
        }
        by_nibble.count((bit<32>) hdr.command.nibble);
        hdr.answer.bad_sum = std.checksum_error;
        hdr.answer.error_code =
            std.parser_error == error.PacketTooShort ? 4w1 :
            (std.parser_error == error.StackOutOfBounds ? 4w2 :
            (std.parser_error == error.HeaderTooShort ? 4w3 : 4w0));
        meta.kept = meta.kept + 1;
        meta.lost = meta.lost + 1;
        bit<32> a;
        bit<32> b;
        bit<2048> sum;
        switch (hdr.command.op) {
            Op.EXACT: { if (by_word.apply().miss) { std.egress_spec = 2; } }
            Op.LPM: { by_prefix.apply(); }
            Op.MASKED: { by_mask.apply(); }
            Op.CONSTANT: { by_constant.apply(); }
            Op.HASH: {
                switch (hdr.command.nibble) {
                    HASH_CASE(0, crc16) HASH_CASE(1, crc32) HASH_CASE(2, csum16)
                    HASH_CASE(3, xor16) HASH_CASE(4, identity)
                }
            }
            Op.TALLY: {
                left.read(a, 0);
                spin();  // time for another CPU to get in between
                left.write(0, a + 1);
                right.read(b, 0);
                right.write(0, b + 1);
                hdr.answer.value = a ++ b;
            }
            Op.ADD_LANES: {
                if (hdr.lanes.isValid()) {
                    sums.read(sum, (bit<32>) hdr.command.nibble & 3);
                    sum = ((sum & ~SIGNS) + (hdr.lanes.value & ~SIGNS)) ^ (sum ^ hdr.lanes.value) & SIGNS;
                    sums.write((bit<32>) hdr.command.nibble & 3, sum);
                    hdr.lanes.value = sum;
                    std.mcast_grp = (bit<16>) hdr.command.small & 3;
                }
            }
            Op.MULTICAST: { std.mcast_grp = (bit<16>) hdr.command.nibble; }
            Op.CLONE_IN: {
                hdr.answer.value = 9;
                clone_preserving_field_list(CloneType.I2E, (bit<32>) hdr.command.nibble, KEPT);
            }
            Op.RESUBMIT: {
                if (meta.kept <= (bit<8>) hdr.command.nibble) { resubmit_preserving_field_list(KEPT); }
            }
            Op.TRUNCATE: { truncate((bit<32>) hdr.command.nibble + 40); }
            Op.PUSH: { hdr.labels.push_front(2); hdr.labels[1] = {0x55, 0}; }
            Op.POP: { hdr.labels.pop_front(1); }
            Op.INDEX: {
                hdr.labels[hdr.command.nibble & 3].value = 0x7F;
            }
            Op.LOOP: { spin(); }
            Op.EXIT: { if (hdr.command.nibble[0:0] == 1) { exit; } hdr.answer.value = 19; }
            Op.PUNT: {
                std.egress_spec = CPU_PORT;
                hdr.packet_in = {std.ingress_port, (bit<7>) (bit<8>) hdr.command.op};
            }
            Op.RANDOM: { random(hdr.answer.value, 10, 13); }
            Op.CLOCK: { hdr.answer.value = (bit<64>) std.ingress_global_timestamp; }
            Op.ASSERT: { assert(hdr.command.nibble == 0); }
        }
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (!hdr.answer.isValid()) {
            exit;
        }
        hdr.answer.instance = (bit<3>) std.instance_type;
        hdr.answer.rid = hdr.answer.rid + std.egress_rid;
        hdr.answer.length = (bit<16>) std.packet_length;
        hdr.answer.kept = meta.kept;
        hdr.answer.lost = meta.lost;
        if (hdr.command.op == Op.CLONE_OUT && std.instance_type == 0) {
            clone_preserving_field_list(CloneType.E2E, (bit<32>) hdr.command.nibble, KEPT);
        } else if (hdr.command.op == Op.RECIRCULATE && hdr.command.nibble != 0) {
            hdr.command.nibble = hdr.command.nibble - (bit<4>) (bit<1>) (hdr.command.small != 0xFFF);
            recirculate_preserving_field_list(KEPT);
        } else if (hdr.command.op == Op.QUEUE) {
            hdr.answer.value = (bit<64>) std.deq_qdepth;
        } else if (std.egress_rid == 7) {  // copies of one packet that differ in length
            hdr.command.setInvalid();
            hdr.lanes.setInvalid();
        }
    }
}

control Update(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum_with_payload(hdr.options.isValid(), {hdr.command.word, hdr.options.data},
                                     hdr.options.sum, HashAlgorithm.csum16);
    }
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply { packet.emit(hdr); }
}

V1Switch(Parse(), Verify(), In(), Out(), Update(), Deparse()) main;
