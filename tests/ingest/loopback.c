/* Preloaded into a server that has no setting for its address, this keeps it on loopback. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, __CONST_SOCKADDR_ARG given, socklen_t length) {
    struct sockaddr_in address;
    if (given.__sockaddr__->sa_family != AF_INET)
        return syscall(SYS_bind, socket, given.__sockaddr__, length);
    address = *given.__sockaddr_in__;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return syscall(SYS_bind, socket, &address, sizeof address);
}
