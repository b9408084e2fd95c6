/* A BIER router for v1model (RFC 8279, RFC 8296, RFC 9262), with MultiWrite.
 *
 *             ingress                         replication             egress, for each copy
 *
 *   BIER ---> Admit ---+                                      +--> to a switch: Transit
 *                      +--> Bift --> one multicast group --> Mask
 *   IPv4 ---> Impose --+                                      +--> to a host: Dispose or Resolve
 *   ARP ----> Answer
 *   tunnel -> Relay
 *
 * On BMv2 each copy pays for every metadata field, every field of a valid header, and every table
 * and condition on its way. So rare cases hide behind one test, and inner headers stay unparsed
 * unless a stage needs them.
 */
#include <core.p4>
#include <v1model.p4>

#include "headers.p4"
#include "drops.p4"
#include "parser.p4"
#include "admit.p4"
#include "ip.p4"
#include "bift.p4"
#include "tunnel.p4"
#include "multiwrite.p4"
#include "ports.p4"

control BierIngress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (hdr.bier.isValid()) {
            Admit.apply(hdr, std);
        } else if (hdr.ipv4.isValid()) {
            Impose.apply(hdr, meta, std);
        } else {
            if (hdr.tunnel.isValid()) {
                Relay.apply(hdr, std);
            } else if (hdr.arp.isValid()) {
                Answer.apply(hdr, std);
            } else if (std.parser_error != error.NoError) {
                DROP(TRUNCATED);
            } else {
                DROP(UNKNOWN_ETHERTYPE);
            }
            exit;
        }
        Bift.apply(hdr, meta, std);
    }
}

control BierEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (hdr.bier.isValid()) {
            Ports.apply(hdr, meta, std);
        } else {
            NextSet.apply(meta, std);
        }
    }
}

V1Switch(
    BierParser(),
    NoChecksum(),
    BierIngress(),
    BierEgress(),
    InnerChecksum(),
    BierDeparser()
) main;
