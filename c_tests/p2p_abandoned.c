/* MPI_Finalize returns although transfers whose requests were freed are still under way.
 *
 * Suite: not on peers: MPICH hangs.
 */
#include "p2p.h"

enum { LONG_BYTES = 16 << 20, SHORT_MESSAGES = 3000 };

int main(int argc, char **argv)
{
    static char out[LONG_BYTES], in[LONG_BYTES];
    MPI_Request request;
    test_begin(&argc, &argv);
    MPI_Irecv(in, LONG_BYTES, MPI_BYTE, previous(), 0, WORLD, &request);
    MPI_Request_free(&request);
    for (int i = 0; i <= SHORT_MESSAGES; i++) {
        MPI_Isend(out, i == 0 ? LONG_BYTES : 64, MPI_BYTE, next(), i, WORLD, &request);
        MPI_Request_free(&request);
        CHECK(request == MPI_REQUEST_NULL);
    }
    return test_end();
}
