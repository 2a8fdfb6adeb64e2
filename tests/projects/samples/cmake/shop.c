#include <stdio.h>

int main(void)
{
	return puts("open") < 0;
}
