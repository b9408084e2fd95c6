/* The smallest useful v1model program: it forwards by destination MAC. forward.stf tests it. */
#include <core.p4>
#include <v1model.p4>

header ethernet_t { bit<48> dst; bit<48> src; bit<16> type; }
struct headers_t { ethernet_t ethernet; }
struct meta_t {}

parser Parse(packet_in frame, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    state start {
        frame.extract(hdr.ethernet);
        transition accept;
    }
}

control Forward(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    action send(bit<9> port) { std.egress_spec = port; }
    action drop() { mark_to_drop(std); }
    table macs {
        key = { hdr.ethernet.dst : exact @name("dst"); }
        actions = { send; drop; }
        default_action = drop();
    }
    apply { macs.apply(); }
}

control Nothing(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) { apply {} }
control NoChecksum(inout headers_t hdr, inout meta_t meta) { apply {} }
control Deparse(packet_out frame, in headers_t hdr) { apply { frame.emit(hdr); } }

V1Switch(Parse(), NoChecksum(), Forward(), Nothing(), NoChecksum(), Deparse()) main;
