# Does a seeded sequence of file operations in the working directory, and prints each result.
use strict;
use warnings;
use Fcntl;

srand 1;
my @handles;

sub pick { $_[rand @_] }
sub path { join '/', map { pick('a', 'b', 'c d', "e\n", "\xff") } 0 .. rand rand 3 }
sub handle { @handles ? pick(@handles) : \*STDIN }

sub describe {
	my ($mode, $links, $size) = @_[2, 3, 7];
	return unless @_;
	sprintf '%o %s', $mode, ($mode & 0170000) == 0040000 ? '' : "$links $size";
}

my %operations = (
	open => sub {
		my $flags = pick(O_RDONLY, O_WRONLY, O_RDWR, O_RDWR) | pick(0, O_CREAT, O_CREAT | O_EXCL)
			| pick(0, 0, O_APPEND) | pick(0, 0, O_TRUNC);
		sysopen my $handle, path(), $flags, 0644 or return;
		push @handles, $handle if -f $handle;
		shift @handles if @handles > 6;
		1;
	},
	write => sub { my $h = handle(); @handles && sysseek($h, rand 9000, 0) && syswrite $h, pick('x', 'y', 'z') x (1 + rand 5000) },
	read => sub { my ($h, $data) = handle(); @handles && sysseek($h, rand 9000, 0) && defined sysread($h, $data, 6000) or return; length($data) . ':' . unpack '%32C*', $data },
	ftruncate => sub { @handles && truncate handle(), rand 9000 },
	fstat => sub { @handles && describe(stat handle()) },
	truncate => sub { truncate path(), rand 9000 },
	stat => sub { describe(stat path()) },
	lstat => sub { describe(lstat path()) },
	chmod => sub { chmod pick(0755, 0700, 0744, 0500), path() },
	utime => sub { my $p = path(); utime(1, int rand 1e9, $p) && (stat $p)[9] },
	mkdir => sub { mkdir path() },
	rmdir => sub { rmdir path() },
	unlink => sub { unlink path() },
	rename => sub { rename path(), path() },
	link => sub { link path(), path() },
	symlink => sub { rand() < 0.3 && symlink path(), path() },
	readlink => sub { unpack 'H*', readlink(path()) // return },
	list => sub { opendir my $folder, path() or return; unpack 'H*', join ',', sort readdir $folder },
);

for my $step (1 .. 5000) {
	my $name = pick(sort keys %operations);
	$! = 0;
	my $result = $operations{$name}->();
	print "$step $name ", $result ? "ok $result" : 'failed ' . ($! + 0), "\n";
}
