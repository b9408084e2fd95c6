/* Fast reroute. A copy for a failed link is wrapped in a list of ports that leads round it.
 *
 * The last switch on the way unwraps it, so the neighbour gets what the link would have brought.
 * No switch on the way holds state for a tunnel, or looks at the bitstring.
 */

control Relay(inout headers_t hdr, inout standard_metadata_t std) {
    apply {
        if ((bit<8>) hdr.tunnel.route == 0) {
            DROP(BAD_TUNNEL);
        } else {
            std.egress_spec = (port_t) (bit<8>) hdr.tunnel.route;
            hdr.tunnel.route = hdr.tunnel.route >> 8;
            if (hdr.tunnel.route == 0) {
                hdr.tunnel.setInvalid();
                hdr.ethernet.ethertype = ETHERTYPE_BIER;
            }
        }
    }
}
