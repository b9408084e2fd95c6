/* A small IPv4 router, for docs/apps.md. router_entries.py fills it for any topology. */
#include <core.p4>
#include <v1model.p4>

header ethernet_t { bit<48> dst; bit<48> src; bit<16> type; }
header ipv4_t {
    bit<16> version_to_tos; bit<16> length; bit<32> fragments;
    bit<8> ttl; bit<8> protocol; bit<16> checksum; bit<32> src; bit<32> dst;
}
struct headers_t { ethernet_t ethernet; ipv4_t ipv4; }
struct meta_t {}

parser Parse(packet_in frame, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    state start {
        frame.extract(hdr.ethernet);
        transition select(hdr.ethernet.type) { 0x0800: ipv4; default: accept; }
    }
    state ipv4 { frame.extract(hdr.ipv4); transition accept; }
}

control Route(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    direct_counter(CounterType.packets_and_bytes) routed;
    register<bit<32>>(512) last_length;  // by ingress port

    action forward(bit<9> port) {
        std.egress_spec = port;
        hdr.ipv4.ttl = hdr.ipv4.ttl - 1;
    }
    action drop() { mark_to_drop(std); }
    table routes {
        key = { hdr.ipv4.dst : lpm @name("dst"); }
        actions = { forward; drop; }
        default_action = drop();
        counters = routed;
    }
    apply {
        last_length.write((bit<32>) std.ingress_port, std.packet_length);
        if (hdr.ipv4.isValid() && hdr.ipv4.ttl > 1) { routes.apply(); } else { drop(); }
    }
}

control Checksum(inout headers_t hdr, inout meta_t meta) {
    apply {
        update_checksum(hdr.ipv4.isValid(),
            { hdr.ipv4.version_to_tos, hdr.ipv4.length, hdr.ipv4.fragments,
              hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.src, hdr.ipv4.dst },
            hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

control Nothing(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) { apply {} }
control NoCheck(inout headers_t hdr, inout meta_t meta) { apply {} }
control Deparse(packet_out frame, in headers_t hdr) { apply { frame.emit(hdr); } }

V1Switch(Parse(), NoCheck(), Route(), Nothing(), Checksum(), Deparse()) main;
