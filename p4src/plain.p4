/* A BIER router for v1model (RFC 8279, RFC 8296, RFC 9262). Read this program first.
 *
 *               ingress           replication    egress, for each copy
 *
 *   BIER ----> Admit --+                              +--> a switch, or a tunnel
 *                      +--> Bift --> one group --> Ports
 *   IPv4 ----> Impose -+                              +--> a host: Dispose
 *   tunnel --> Relay
 *
 * bierlab.p4 is built from the same stages, and adds those that collectives use.
 */
#include <core.p4>
#include <v1model.p4>

#include "bier.p4"
#include "plain_parser.p4"
#include "drops.p4"
#include "admit.p4"
#include "ip.p4"
#include "bift.p4"
#include "tunnel.p4"
#include "ports.p4"

control PlainIngress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (hdr.ethernet.isValid() && hdr.ethernet.ethertype == ETHERTYPE_BIER) {
            Admit.apply(hdr, std);
        } else if (std.parser_error != error.NoError) {
            DROP(TRUNCATED);
        } else if (hdr.ethernet.ethertype == ETHERTYPE_IPV4) {
            Impose.apply(hdr, meta, std);
        } else if (hdr.tunnel.isValid()) {
            Relay.apply(hdr, std);
            exit;
        } else {
            DROP(UNKNOWN_ETHERTYPE);
        }

        hdr.scratch.si = hdr.bier.si >> (LENGTH_256 - hdr.bier.length);
        Bift.apply(hdr, meta, std);
        Shortcut.apply(hdr, meta, std);
        hdr.scratch.setInvalid();
    }
}

control PlainEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (hdr.bier.isValid()) {
            Ports.apply(hdr, meta, std);
            Finish.apply(hdr, meta, std);
        } else {
            NextSet.apply(meta, std);
        }
    }
}

V1Switch(
    PlainParser(),
    NoChecksum(),
    PlainIngress(),
    PlainEgress(),
    NoChecksum(),
    PlainDeparser()
) main;
